npuc_folder(base LINKS m)
