// SPDX-License-Identifier: GPL-2.0-or-later
#include "report/annotation.h"

#include <inttypes.h>
#include <limits.h>

#include "base/printable.h"
#include "present/annotation_words.h"
#include "report/syntax/json_writer.h"

#define SOURCE_WIDTH 24

static void end_line_with(FILE *out, const char *text)
{
    printable_write(out, text);
    fputc('\n', out);
}

void annotation_write_text(FILE *out, const struct annotation *annotation)
{
    int source_width = annotation_has_sources(annotation) ? SOURCE_WIDTH : 0;

    end_line_with(out, annotation_words_summary(annotation).text);
    VECTOR_FOR_EACH (note, &annotation->notes)
        end_line_with(out, (*note)->chars);
    fprintf(out, "%6s %16s %7s  %-22s %-*sINSTRUCTION\n", "SHARE%", "ADDRESS", "OFFSET", "BYTES",
            source_width, source_width ? "SOURCE" : "");
    VECTOR_FOR_EACH (line, &annotation->lines) {
        char offset[24];

        snprintf(offset, sizeof(offset), "+0x%" PRIx64,
                 line->address - annotation->lines.items[0].address);
        fprintf(out, "%6s %16" PRIx64 " %7s  %-22s ", annotation_words_share(annotation, line).text,
                line->address, offset, annotation_words_bytes(line).text);
        if (source_width) {
            int used = printable_write(out, annotation_words_source(line).text);

            fprintf(out, "%*s", MAX(source_width - used, 1), "");
        }
        end_line_with(out, annotation_words_code(line).text);
    }
}

static void write_line(struct json *json, const struct annotation_line *line)
{
    const struct frame *source = annotation_line_source(line);
    char address[24];

    // A kernel address does not survive as a number in most readers.
    snprintf(address, sizeof(address), "0x%" PRIx64, line->address);
    json_open(json, NULL, '{');
    json_string(json, "address", address);
    json_string(json, "bytes", annotation_words_bytes(line).text);
    json_text(json, "text", line->instruction);
    json_text(json, "target", line->target);
    json_text(json, "file", source ? source->file : NULL);
    json_id(json, "line", source ? source->line : 0);
    json_text(json, "inlined", source && source->inlined ? source->name : NULL);
    json_bool(json, "patched", line->patched);
    json_number(json, "samples", line->samples);
    json_number(json, "weight", line->weight);
    json_close(json, '}');
}

void annotation_write_json(FILE *out, const struct annotation *annotation)
{
    struct json json = {.out = out};

    json_open(&json, NULL, '{');
    json_number(&json, "version", 1);
    json_text(&json, "function", annotation->function);
    json_text(&json, "file", annotation->place);
    json_number(&json, "samples", annotation->samples);
    json_number(&json, "weight", annotation->weight);
    json_number(&json, "all_weight", annotation->all_weight);
    json_open(&json, "notes", '[');
    VECTOR_FOR_EACH (note, &annotation->notes)
        json_text(&json, NULL, *note);
    json_close(&json, ']');
    json_open(&json, "instructions", '[');
    VECTOR_FOR_EACH (line, &annotation->lines)
        write_line(&json, line);
    json_close(&json, ']');
    json_close(&json, '}');
    fputc('\n', out);
}
