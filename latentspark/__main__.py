from latentspark.cli import main

main()
