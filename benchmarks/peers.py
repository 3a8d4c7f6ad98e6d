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


def encoded(model, mark_gaps=False):
    """The model behind medians, z-scores and one-hot categories."""
    from sklearn.compose import make_column_selector, make_column_transformer
    from sklearn.impute import SimpleImputer
    from sklearn.pipeline import make_pipeline
    from sklearn.preprocessing import OneHotEncoder

    numbers = make_pipeline(
        SimpleImputer(strategy="median", add_indicator=mark_gaps), StandardScaler()
    )
    columns = make_column_transformer(
        (numbers, make_column_selector(dtype_include="number")),
        remainder=OneHotEncoder(handle_unknown="ignore", sparse_output=False),
    )
    return make_pipeline(columns, model)


def nested_search(features, labels, columns):
    """A small grid, with the choice of each number of `columns`, scored as a careful user would."""
    from sklearn.feature_selection import SelectKBest
    from sklearn.model_selection import GridSearchCV, cross_val_score

    model = Pipeline([("select", SelectKBest()), *scaled_knn().steps])
    search = GridSearchCV(model, {"select__k": columns, "knn__n_neighbors": [5, 15, 45]}, n_jobs=2)
    return cross_val_score(search, features, labels).mean(), search.fit(features, labels)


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
    elif job == "nested":
        features, labels = labelled(files[0])
        print(nested_search(features, labels, [20, 200] if features.shape[1] > 200 else ["all"])[0])
    elif job == "catboost":
        from catboost import CatBoostClassifier

        features, labels = labelled(files[0])
        words = features.select_dtypes(exclude="number").fillna("missing")
        options = {"one_hot_max_size": 100, "verbose": False, "allow_writing_files": False}
        model = CatBoostClassifier(cat_features=list(words), thread_count=2, **options)
        model.fit(features.assign(**words), labels)
    elif job in ("fit", "fit-encoded"):
        model = scaled_knn() if job == "fit" else encoded(KNeighborsClassifier())
        Path(files[1]).write_bytes(pickle.dumps(model.fit(*labelled(files[0]))))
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
