libperftop_a_SOURCES += \
	src/snapshot/codec/block.c src/snapshot/codec/block.h \
	src/snapshot/codec/bytes.h \
	src/snapshot/codec/coder.c src/snapshot/codec/coder.h \
	src/snapshot/codec/decoder.c src/snapshot/codec/decoder.h \
	src/snapshot/codec/encoder.c src/snapshot/codec/encoder.h \
	src/snapshot/codec/fields.h \
	src/snapshot/codec/records.c src/snapshot/codec/records.h
