npuc_folder(backend-npu SUBFOLDERS lower schedule USES base ethos-u ir targets partition LINKS m)
