npuc_folder(pipeline USES base ethos-u runtime formats ir frontend targets partition backend-npu backend-cpu cache
            LINKS m)
target_compile_definitions(npuc_pipeline PRIVATE NPUC_VERSION="${PROJECT_VERSION}")
