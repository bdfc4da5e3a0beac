# Run as a script: writes OUTPUT, a C file that holds one hash over the contents of SOURCES.
set(hashes "")
foreach(source IN LISTS SOURCES)
  file(SHA256 ${source} hash)
  string(APPEND hashes ${hash})
endforeach()
string(SHA256 revision ${hashes})
string(SUBSTRING ${revision} 0 40 revision)
file(WRITE ${OUTPUT} "#include \"base/revision.h\"\nconst char npuc_source_revision[] = \"${revision}\";\n")
