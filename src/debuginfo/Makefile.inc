libperftop_a_SOURCES += \
	src/debuginfo/debuginfod.c src/debuginfo/debuginfod.h \
	src/debuginfo/debuginfo.c src/debuginfo/debuginfo.h \
	src/debuginfo/dwarf_lines.c src/debuginfo/dwarf_lines.h \
	src/debuginfo/inquiry.c src/debuginfo/inquiry.h \
	src/debuginfo/module_files.c src/debuginfo/module_files.h \
	src/debuginfo/protocol.h \
	src/debuginfo/reader_process.c src/debuginfo/reader_process.h \
	src/debuginfo/resolve.c src/debuginfo/resolve.h
