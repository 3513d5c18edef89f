from tagweave.cli import main

main()
