"""The grid search, and the choice of a panel and a decision rule from its held-out votes."""
