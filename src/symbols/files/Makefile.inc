libperftop_a_SOURCES += \
	src/symbols/files/file.c src/symbols/files/file.h \
	src/symbols/files/file_search.c src/symbols/files/file_search.h \
	src/symbols/files/helper.c src/symbols/files/helper.h \
	src/symbols/files/helper_call.h \
	src/symbols/files/helper_process.c src/symbols/files/helper_process.h \
	src/symbols/files/mapped_file.c src/symbols/files/mapped_file.h \
	src/symbols/files/process_memory.c src/symbols/files/process_memory.h
