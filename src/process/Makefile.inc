libperftop_a_SOURCES += \
	src/process/command.c src/process/command.h \
	src/process/control.c src/process/control.h \
	src/process/inheritance.c src/process/inheritance.h \
	src/process/invoker.c src/process/invoker.h \
	src/process/message.c src/process/message.h \
	src/process/privilege.c src/process/privilege.h \
	src/process/relay.c src/process/relay.h \
	src/process/signals.c src/process/signals.h
