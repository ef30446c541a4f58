"""The papers' own figures, in per cent."""

A_GENRES = ("rock", "jazz", "hiphop", "classical")
A_ONE_AGAINST_REST = {
    "kNN": (78.3, 80.0, 93.3, 95.0),
    "SVM": (96.7, 98.3, 90.0, 91.7),
    "Network": (73.3, 80.0, 93.3, 93.3),
}
A_RECALL = {
    "kNN": (33.3, 66.7, 100.0, 93.3),
    "SVM": (93.3, 100.0, 66.7, 93.3),
    "Network": (87.5, 73.7, 92.3, 91.7),
}
# A mistake counts against two genres: the true one and the one that was named.
A_ACCURACY = {
    method: 100 - sum(100 - one for one in figures) / 2
    for method, figures in A_ONE_AGAINST_REST.items()
}
A_CLUSTERED_PAIR = ("classical", "hiphop")
A_MUTUAL_INFORMATION = 89.0
A_RAND_INDEX = 93.0
A_JUDGED_SIMILAR = 80.0

B_CLASSIFIERS = (
    "Naive Bayes",
    "kNN",
    "Logistic",
    "XGBoost",
    "Tree",
    "Forest",
    "SGD",
    "SVM",
    "MLP",
)
B_ACCURACY = {
    "raw": (43.11, 29.36, 30.19, 90.29, 64.78, 81.34, 16.85, 28.99, 10.04),
    "normalised": (51.95, 80.58, 69.77, 90.22, 63.99, 81.41, 65.53, 75.44, 67.73),
}
B_TRANSFORMER = 96.66
