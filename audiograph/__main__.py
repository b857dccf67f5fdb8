from audiograph.cli import main

main()
