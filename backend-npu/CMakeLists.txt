npuc_folder(backend-npu SUBFOLDERS lower USES base ethos-u ir targets partition LINKS m)
