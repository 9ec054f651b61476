/* SPDX-License-Identifier: BSD-3-Clause */
/* Captures, and the graphs that they make. */
#include "internal.h"

#include <stdlib.h>
#include <string.h>

struct sim_node {
    STAILQ_ENTRY(sim_node) link;
    sim_node_t **dependencies;
    size_t dependency_count;
    sim_event_t awaited, recorded; /* or else it is a work */
    bool (*step)(void *args);
    size_t size;

    /* During a launch, once it has been queued, and at the end of a capture. */
    struct stream *stream;
    struct point done;
    bool is_joined;

    alignas(max_align_t) unsigned char args[];
};

struct user_object {
    struct user_object *next;
    void (*release)(void *);
    void *argument;
};

struct sim_graph {
    size_t references; /* of the program and its launches */
    size_t frontiers;  /* which keep only this struct */
    uint64_t id;
    sim_stream_t origin; /* 0 once the capture has ended */
    bool is_spoiled;
    struct point last_launch;
    STAILQ_HEAD(, sim_node) nodes;
    struct user_object *objects;
};

static void free_if_unused(sim_graph_t *graph)
{
    if (graph->references == 0 && graph->frontiers == 0) {
        free(graph);
    }
}

static void release(sim_graph_t *graph)
{
    if (--graph->references > 0) {
        return;
    }
    for (sim_node_t *node = STAILQ_FIRST(&graph->nodes), *next; node != NULL; node = next) {
        next = STAILQ_NEXT(node, link);
        free(node->dependencies);
        free(node);
    }
    for (struct user_object *object = graph->objects, *next; object != NULL; object = next) {
        next = object->next;
        object->release(object->argument);
        free(object);
    }
    timeline_release(graph->last_launch.timeline);
    free_if_unused(graph);
}

void frontier_clear(struct frontier *frontier)
{
    if (frontier->graph != NULL) {
        frontier->graph->frontiers--;
        free_if_unused(frontier->graph);
    }
    free(frontier->nodes);
    *frontier = (struct frontier){0};
}

static void frontier_enter(struct frontier *frontier, sim_graph_t *graph)
{
    graph->frontiers++;
    frontier_clear(frontier);
    frontier->graph = graph;
}

static sim_result_t add_to_set(sim_node_t ***nodes, size_t *count, sim_node_t *node)
{
    for (size_t i = 0; i < *count; i++) {
        if ((*nodes)[i] == node) {
            return SIM_OK;
        }
    }
    sim_node_t **grown = realloc(*nodes, (*count + 1) * sizeof(sim_node_t *));
    if (grown == NULL) {
        return SIM_NO_MEMORY;
    }
    grown[(*count)++] = node;
    *nodes = grown;
    return SIM_OK;
}

static sim_result_t frontier_merge(struct frontier *frontier, const struct frontier *other)
{
    for (size_t i = 0; i < other->count; i++) {
        SIM_TRY(add_to_set(&frontier->nodes, &frontier->count, other->nodes[i]));
    }
    return SIM_OK;
}

sim_result_t capture_refuse(const struct frontier *frontier)
{
    if (frontier->graph == NULL) {
        return SIM_OK;
    }
    frontier->graph->is_spoiled = true;
    return SIM_CAPTURED;
}

static sim_node_t *node_new(sim_graph_t *graph, size_t size)
{
    sim_node_t *node = calloc(1, sizeof *node + size);
    if (node != NULL) {
        node->size = size;
        STAILQ_INSERT_TAIL(&graph->nodes, node, link);
    }
    return node;
}

static sim_result_t append_node(struct frontier *frontier, size_t size, sim_node_t **made)
{
    sim_node_t *node = *made = node_new(frontier->graph, size);
    if (node == NULL) {
        return SIM_NO_MEMORY;
    }
    node->dependencies = frontier->nodes;
    node->dependency_count = frontier->count;
    frontier->nodes = NULL;
    frontier->count = 0;
    return add_to_set(&frontier->nodes, &frontier->count, node);
}

sim_result_t capture_work(struct stream *stream, const struct work *model, const void *args,
                          size_t size)
{
    sim_node_t *node;
    if (model->step == NULL || model->survives_context || stream->frontier.graph->is_spoiled) {
        return capture_refuse(&stream->frontier);
    }
    SIM_TRY(append_node(&stream->frontier, size, &node));
    node->step = model->step;
    memcpy(node->args, args, size);
    return SIM_OK;
}

sim_result_t capture_record(struct event *event, const struct stream *stream)
{
    frontier_enter(&event->frontier, stream->frontier.graph);
    return frontier_merge(&event->frontier, &stream->frontier);
}

sim_result_t capture_wait(struct stream *stream, const struct event *event)
{
    sim_graph_t *graph = event->frontier.graph;
    if (graph == NULL || graph->origin == 0 ||
        (stream->frontier.graph != NULL && stream->frontier.graph != graph)) {
        capture_refuse(&stream->frontier);
        return SIM_CAPTURED;
    }
    if (stream->frontier.graph == NULL) {
        frontier_enter(&stream->frontier, graph);
    }
    return frontier_merge(&stream->frontier, &event->frontier);
}

#define EXPECT_STREAM(name, handle)                                                                \
    struct stream *const name = object_expect(handle, OBJECT_STREAM);                              \
    if ((name) == NULL) {                                                                          \
        return SIM_BAD_HANDLE;                                                                     \
    }

sim_result_t sim_capture_begin(sim_stream_t handle)
{
    static uint64_t last_id;
    ENGINE_LOCKED;
    EXPECT_STREAM(stream, handle)
    SIM_TRY(capture_refuse(&stream->frontier));
    sim_graph_t *graph = malloc(sizeof *graph);
    if (graph == NULL) {
        return SIM_NO_MEMORY;
    }
    *graph = (sim_graph_t){.references = 1, .id = ++last_id, .origin = handle};
    STAILQ_INIT(&graph->nodes);
    frontier_enter(&stream->frontier, graph);
    return SIM_OK;
}

sim_result_t sim_capture_describe(sim_stream_t handle, struct sim_capture *capture)
{
    ENGINE_LOCKED;
    EXPECT_STREAM(stream, handle)
    sim_graph_t *graph = stream->frontier.graph;
    *capture = (struct sim_capture){graph, graph != NULL ? graph->id : 0,
                                    graph != NULL && graph->is_spoiled, stream->frontier.nodes,
                                    stream->frontier.count};
    return SIM_OK;
}

void sim_capture_spoil(sim_stream_t handle)
{
    ENGINE_LOCKED;
    const struct stream *stream = object_find(handle, OBJECT_STREAM);
    if (stream != NULL) {
        capture_refuse(&stream->frontier);
    }
}

/* Nodes come after their dependencies, but for those that sim_node_link() adds. */
static void mark_joined(sim_graph_t *graph, const struct frontier *frontier)
{
    for (size_t i = 0; i < frontier->count; i++) {
        frontier->nodes[i]->is_joined = true;
    }
    size_t count = 0;
    sim_node_t *node;
    STAILQ_FOREACH(node, &graph->nodes, link)
    {
        count++;
    }
    sim_node_t **nodes = malloc((count + 1) * sizeof(sim_node_t *));
    graph->is_spoiled |= nodes == NULL;
    count = 0;
    for (node = STAILQ_FIRST(&graph->nodes); nodes != NULL && node != NULL;
         node = STAILQ_NEXT(node, link)) {
        nodes[count++] = node;
    }
    while (count-- > 0) {
        for (size_t i = 0; nodes[count]->is_joined && i < nodes[count]->dependency_count; i++) {
            nodes[count]->dependencies[i]->is_joined = true;
        }
        graph->is_spoiled |= !nodes[count]->is_joined && nodes[count]->recorded == 0;
    }
    free(nodes);
}

sim_result_t sim_capture_end(sim_stream_t handle, sim_graph_t **made)
{
    ENGINE_LOCKED;
    EXPECT_STREAM(origin, handle)
    sim_graph_t *graph = origin->frontier.graph;
    if (graph == NULL || graph->origin != handle) {
        return SIM_INVALID;
    }
    mark_joined(graph, &origin->frontier);
    graph->origin = 0;
    struct stream *stream;
    LIST_FOREACH (stream, &origin->context->streams, in_context) {
        if (stream->frontier.graph == graph) {
            frontier_clear(&stream->frontier);
        }
    }
    if (graph->is_spoiled) {
        release(graph);
        return SIM_CAPTURED;
    }
    *made = graph;
    return SIM_OK;
}

sim_result_t sim_capture_wait_event(sim_stream_t handle, sim_event_t event)
{
    ENGINE_LOCKED;
    EXPECT_STREAM(stream, handle)
    sim_node_t *node;
    if (stream->frontier.graph == NULL || object_expect(event, OBJECT_EVENT) == NULL) {
        return SIM_INVALID;
    }
    SIM_TRY(append_node(&stream->frontier, 0, &node));
    node->awaited = event;
    return SIM_OK;
}

sim_result_t sim_graph_add_record(sim_graph_t *graph, sim_event_t event, sim_node_t **node)
{
    ENGINE_LOCKED;
    if (object_expect(event, OBJECT_EVENT) == NULL) {
        return SIM_BAD_HANDLE;
    }
    if ((*node = node_new(graph, 0)) == NULL) {
        return SIM_NO_MEMORY;
    }
    (*node)->recorded = event;
    return SIM_OK;
}

sim_result_t sim_node_link(sim_node_t *from, sim_node_t *to)
{
    ENGINE_LOCKED;
    size_t count = to->dependency_count;
    if (from->recorded != 0 || to->recorded == 0) {
        return SIM_INVALID; /* no other is needed yet */
    }
    SIM_TRY(add_to_set(&to->dependencies, &to->dependency_count, from));
    return to->dependency_count > count ? SIM_OK : SIM_INVALID;
}

sim_result_t sim_node_unlink(sim_node_t *from, sim_node_t *to)
{
    ENGINE_LOCKED;
    for (size_t i = 0; i < to->dependency_count; i++) {
        if (to->dependencies[i] == from) {
            to->dependencies[i] = to->dependencies[--to->dependency_count];
            return SIM_OK;
        }
    }
    return SIM_INVALID;
}

sim_node_t *sim_node_dependency(const sim_node_t *node)
{
    ENGINE_LOCKED;
    return node->dependency_count > 0 ? node->dependencies[0] : NULL;
}

sim_result_t sim_graph_retain_object(sim_graph_t *graph, void (*function)(void *), void *argument)
{
    ENGINE_LOCKED;
    struct user_object *object = malloc(sizeof *object);
    if (object == NULL) {
        return SIM_NO_MEMORY;
    }
    *object = (struct user_object){graph->objects, function, argument};
    graph->objects = object;
    return SIM_OK;
}

void sim_graph_retain(sim_graph_t *graph)
{
    ENGINE_LOCKED;
    graph->references++;
}

void sim_graph_release(sim_graph_t *graph)
{
    ENGINE_LOCKED;
    release(graph);
}

static sim_result_t follow(struct stream *stream, struct point point)
{
    return point_passed(point) ? SIM_OK
                               : stream_push(stream, &(struct work){.after = point}, NULL, 0);
}

/* A node goes on from one of its dependencies if it can, and else takes a new stream. */
static sim_result_t find_stream(sim_node_t *node, struct stream *launcher, struct point start)
{
    for (size_t i = 0; i < node->dependency_count; i++) {
        const sim_node_t *before = node->dependencies[i];
        if (before->stream->queued == before->done.value) {
            node->stream = before->stream;
            return SIM_OK;
        }
    }
    SIM_TRY(stream_new(launcher->context, false, &node->stream));
    return follow(node->stream, start);
}

static sim_result_t queue_node(sim_node_t *node, struct stream *launcher, struct point start)
{
    SIM_TRY(find_stream(node, launcher, start));
    for (size_t i = 0; i < node->dependency_count; i++) {
        const sim_node_t *before = node->dependencies[i];
        SIM_TRY(before->stream != node->stream ? follow(node->stream, before->done) : SIM_OK);
    }
    struct event *event = NULL;
    if (node->step == NULL &&
        (event = object_expect(node->awaited | node->recorded, OBJECT_EVENT)) == NULL) {
        return SIM_BAD_HANDLE;
    }
    struct work work = {.step = node->step};
    work.after = node->awaited != 0 ? event_latest(event) : work.after;
    SIM_TRY(node->recorded != 0 ? event_mark(event, node->stream)
                                : stream_push(node->stream, &work, node->args, node->size));
    node->done = stream_tail(node->stream);
    return SIM_OK;
}

static bool end_launch(void *graph)
{
    release(*(sim_graph_t **) graph);
    return true;
}

sim_result_t sim_graph_launch(sim_graph_t *graph, sim_stream_t handle)
{
    ENGINE_LOCKED;
    EXPECT_STREAM(launcher, handle)
    SIM_TRY(capture_refuse(&launcher->frontier));
    SIM_TRY(stream_push(launcher, &(struct work){.after = graph->last_launch}, NULL, 0));
    struct point start = stream_tail(launcher);
    sim_result_t result = SIM_OK;
    sim_node_t *node;
    for (int records = 0; records <= 1; records++) {
        STAILQ_FOREACH(node, &graph->nodes, link)
        {
            if ((node->recorded != 0) == records && result == SIM_OK) {
                result = queue_node(node, launcher, start);
            }
        }
    }
    STAILQ_FOREACH(node, &graph->nodes, link)
    {
        if (node->stream != NULL && node->stream->queued == node->done.value) {
            result = result == SIM_OK ? follow(launcher, node->done) : result;
            stream_retire(node->stream);
        }
        node->stream = NULL;
    }
    SIM_TRY(result);
    SIM_TRY(stream_push(launcher, &(struct work){.step = end_launch, .survives_context = true},
                        &graph, sizeof(sim_graph_t *)));
    graph->references++;
    timeline_release(graph->last_launch.timeline);
    graph->last_launch = point_retain(stream_tail(launcher));
    return SIM_OK;
}
