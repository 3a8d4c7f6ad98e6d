def project(rows, matrix):
    return rows @ matrix
