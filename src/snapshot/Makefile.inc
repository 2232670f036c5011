libperftop_a_SOURCES += \
	src/snapshot/file_type.c src/snapshot/file_type.h \
	src/snapshot/history.c src/snapshot/history.h \
	src/snapshot/input.c src/snapshot/input.h \
	src/snapshot/pieces.c src/snapshot/pieces.h \
	src/snapshot/playback.c src/snapshot/playback.h \
	src/snapshot/reader.c src/snapshot/reader.h \
	src/snapshot/scan.c src/snapshot/scan.h \
	src/snapshot/writer.c src/snapshot/writer.h
