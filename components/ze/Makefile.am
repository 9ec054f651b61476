# SPDX-License-Identifier: BSD-3-Clause
if HAVE_ZE
component_LTLIBRARIES += %D%/agate_accelerator_ze.la
%C%_agate_accelerator_ze_la_CPPFLAGS = $(AM_CPPFLAGS) $(ZE_CPPFLAGS)
%C%_agate_accelerator_ze_la_LDFLAGS = $(COMPONENT_LDFLAGS)
%C%_agate_accelerator_ze_la_LIBADD = -ldl
%C%_agate_accelerator_ze_la_SOURCES = \
	%D%/component.c \
	%D%/context.c \
	%D%/copy.c \
	%D%/descriptor.c \
	%D%/device.c \
	%D%/driver.c \
	%D%/driver.h \
	%D%/event.c \
	%D%/host.c \
	%D%/ipc.c \
	%D%/memory.c \
	%D%/queue.c \
	%D%/residency.c \
	%D%/ring.c \
	%D%/signal.c \
	%D%/stream.c \
	%D%/ze.h
endif
