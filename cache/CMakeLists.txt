npuc_folder(cache USES base runtime formats LINKS m Threads::Threads ${CMAKE_DL_LIBS})
