libperftop_a_SOURCES += src/cmd/command.h
libperftop_a_SOURCES += src/cmd/message.h
libperftop_a_SOURCES += src/cmd/new_file.h
libperftop_a_SOURCES += src/cmd/options.h
libperftop_a_SOURCES += src/cmd/outputs.h
libperftop_a_SOURCES += src/cmd/signals.h
libperftop_a_SOURCES += src/cmd/values.h
