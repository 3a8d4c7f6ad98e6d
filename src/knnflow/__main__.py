from knnflow.cli import main

main()
