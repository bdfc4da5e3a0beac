npuc_folder(ethos-u SUBFOLDERS simulator USES base LINKS m)
