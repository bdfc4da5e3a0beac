npuc_folder(partition USES base ethos-u runtime ir targets)
