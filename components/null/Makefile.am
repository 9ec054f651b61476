component_LTLIBRARIES += %D%/agate_accelerator_null.la
%C%_agate_accelerator_null_la_SOURCES = %D%/component.c
%C%_agate_accelerator_null_la_LDFLAGS = $(COMPONENT_LDFLAGS)
