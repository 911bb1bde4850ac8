from submit.cli import main

main()
