npuc_folder(ir SUBFOLDERS eval eval/kernels passes USES base LINKS m)
