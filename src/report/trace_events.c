// SPDX-License-Identifier: GPL-2.0-or-later
#include "report/trace_events.h"

#include "base/hash.h"
#include "present/stack_line.h"

// Past this, names are forgotten and written again.
#define MAX_NAMES 200000

void trace_events_deinit(struct trace_events *events)
{
    table_deinit(&events->names);
}

void trace_event_open(struct trace_events *events, char phase, const char *category,
                      const char *name, struct track track, uint64_t at_ns)
{
    struct json *json = &events->json;

    fputs(json->needs_comma ? ",\n" : "\n", json->out);
    json->needs_comma = false;
    json_open(json, NULL, '{');
    json_string(json, "ph", (char[]){phase, '\0'});
    json_string(json, "cat", category);
    json_string(json, "name", name);
    json_number(json, "pid", track.pid);
    json_number(json, "tid", track.tid);
    json_thousandths(json, "ts", at_ns);
}

void trace_event_close_args(struct trace_events *events)
{
    json_close(&events->json, '}');
    json_close(&events->json, '}');
}

void trace_event_open_async(struct trace_events *events, char phase, const char *category,
                            const char *name, struct track track, uint64_t id, uint64_t at_ns)
{
    char digits[24];

    snprintf(digits, sizeof(digits), "0x%llx", (unsigned long long)id);
    trace_event_open(events, phase, category, name, track, at_ns);
    json_open(&events->json, "id2", '{');
    json_string(&events->json, "local", digits);
    json_close(&events->json, '}');
    json_open(&events->json, "args", '{');
}

void trace_event_name(struct trace_events *events, struct track track, const struct text *name)
{
    uint64_t key = hash_mix((uint64_t)track.pid << 32 | (uint32_t)track.tid, text_hash(name));

    if (!name || table_get(&events->names, key))
        return;
    if (events->names.count == MAX_NAMES)
        table_deinit(&events->names);
    table_add_key(&events->names, key);
    trace_event_open(events, 'M', "__metadata", track.tid ? "thread_name" : "process_name", track,
                     0);
    json_open(&events->json, "args", '{');
    json_text(&events->json, "name", name);
    trace_event_close_args(events);
}

void trace_event_stack(struct trace_events *events, const struct stack *stack)
{
    if (!stack_depth(stack))
        return;
    json_open(&events->json, "stack", '[');
    if (stack->cut)
        json_string(&events->json, NULL, "[cut]");
    for (size_t i = 0; i < stack_depth(stack); i++) {
        for (const struct frame *frame = stack->frames[i]; frame;
             frame = events->with_lines ? frame->inlined_call : NULL) {
            struct phrase words = {0};

            phrase_add(&words, "%.300s%s", text_chars(frame->name),
                       i < stack->user_count ? "" : " [k]");
            if (events->with_lines)
                frame_add_place(&words, frame, false);
            json_string(&events->json, NULL, words.text);
        }
    }
    json_close(&events->json, ']');
}
