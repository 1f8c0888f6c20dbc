from sonar_atr.cli import main

main()
