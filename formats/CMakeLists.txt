pkg_check_modules(cjson REQUIRED IMPORTED_TARGET libcjson)
pkg_check_modules(libcrypto REQUIRED IMPORTED_TARGET libcrypto)
npuc_folder(formats USES base LINKS PkgConfig::cjson PkgConfig::libcrypto m)
