npuc_folder(cache USES base runtime formats)
