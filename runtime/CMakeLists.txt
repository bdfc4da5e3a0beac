npuc_folder(runtime SUBFOLDERS core USES base ethos-u LINKS Threads::Threads)
