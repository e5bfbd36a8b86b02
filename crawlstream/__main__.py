from crawlstream.cli import main

main()
