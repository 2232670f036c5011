libperftop_a_SOURCES += src/cmd/capture.c src/cmd/capture.h
libperftop_a_SOURCES += src/cmd/command.c src/cmd/command.h
libperftop_a_SOURCES += src/cmd/invoker.c src/cmd/invoker.h
libperftop_a_SOURCES += src/cmd/message.c src/cmd/message.h
libperftop_a_SOURCES += src/cmd/new_file.c src/cmd/new_file.h
libperftop_a_SOURCES += src/cmd/option_table.c src/cmd/option_table.h
libperftop_a_SOURCES += src/cmd/options.c src/cmd/options.h
libperftop_a_SOURCES += src/cmd/outputs.c src/cmd/outputs.h
libperftop_a_SOURCES += src/cmd/signals.c src/cmd/signals.h
libperftop_a_SOURCES += src/cmd/subcommand.c src/cmd/subcommand.h
libperftop_a_SOURCES += src/cmd/values.c src/cmd/values.h
libperftop_a_SOURCES += src/cmd/report.c src/cmd/watch.c

bin_PROGRAMS += perftop
perftop_SOURCES = src/cmd/main.c
perftop_LDADD = $(PERFTOP_LIBS)
libperftop_a_SOURCES += src/cmd/viewpoint.c src/cmd/viewpoint.h
libperftop_a_SOURCES += src/cmd/tui.c src/cmd/tui.h src/cmd/tui_requests.c src/cmd/tui_state.h
