"""The widgets that the screens share. They draw `Text` line by line, so nothing is ever read as markup."""
