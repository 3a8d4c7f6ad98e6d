"""What a scikit-learn user would write, as functions and as a script for whole-process timing."""

import pickle
import sys
from pathlib import Path

from sklearn.neighbors import KNeighborsClassifier
from sklearn.pipeline import Pipeline
from sklearn.preprocessing import StandardScaler

KS = list(range(1, 32, 2))
DISTANCES = ["euclidean", "manhattan", "cosine"]
WEIGHTS = ["uniform", "distance"]


def scaled_knn(**options):
    return Pipeline([("scale", StandardScaler()), ("knn", KNeighborsClassifier(**options))])


def folds(repeats):
    from sklearn.model_selection import RepeatedStratifiedKFold

    return RepeatedStratifiedKFold(n_splits=5, n_repeats=repeats, random_state=0)


def grid_search(cv, ks=KS):
    from sklearn.model_selection import GridSearchCV

    grid = {"knn__n_neighbors": ks, "knn__metric": DISTANCES, "knn__weights": WEIGHTS}
    return GridSearchCV(scaled_knn(), grid, cv=cv, n_jobs=2)


def labelled(file):
    import pandas as pd

    table = pd.read_csv(file)
    return table.drop(columns="diagnosis"), table["diagnosis"]


def main(job, *files):
    if job == "grid":
        from sklearn.datasets import load_breast_cancer

        print(grid_search(folds(10)).fit(*load_breast_cancer(return_X_y=True)).best_score_)
    elif job == "cv":
        from sklearn.model_selection import cross_val_score

        print(cross_val_score(scaled_knn(), *labelled(files[0]), cv=5).mean())
    elif job == "fit":
        Path(files[1]).write_bytes(pickle.dumps(scaled_knn().fit(*labelled(files[0]))))
    else:
        import pandas as pd

        model = pickle.loads(Path(files[0]).read_bytes())
        chances = model.predict_proba(pd.read_csv(files[1])[model.feature_names_in_])
        table = pd.DataFrame(chances, columns=model.classes_)
        table.assign(prediction=model.classes_[chances.argmax(axis=1)]).to_csv(
            sys.stdout, index=False
        )


if __name__ == "__main__":
    main(*sys.argv[1:])
