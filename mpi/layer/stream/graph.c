/* SPDX-License-Identifier: BSD-3-Clause */
#include "stream/graph.h"

#include <stdlib.h>

struct holding {
    struct holding *next;
    struct queued *queued;
};

/* The layer and the vendor each have a reference, and the vendor's may outlast MPI. */
struct graph {
    atomic_int references;
    uint64_t capture;
    struct holding *holdings;
    struct graph *next;
};

/* Under streams_lock. */
static struct graph *graphs;
static atomic_bool has_news;

static void release(struct graph *graph)
{
    if (--graph->references == 0) {
        free(graph);
    }
}

static void note_gone(void *graph)
{
    release(graph);
    has_news = true;
}

static struct graph *find(uint64_t capture)
{
    struct graph *graph = graphs;
    while (graph && graph->capture != capture) {
        graph = graph->next;
    }
    return graph;
}

bool graph_is_alive(uint64_t capture)
{
    pthread_mutex_lock(&streams_lock);
    const struct graph *graph = find(capture);
    bool is_alive = graph && graph->references > 1;
    pthread_mutex_unlock(&streams_lock);
    return is_alive;
}

static bool add_graph(struct call *call, uint64_t capture, agate_stream_t *stream)
{
    struct graph *graph = malloc(sizeof *graph);
    if (!graph) {
        return call_out_of_memory(call);
    }
    *graph = (struct graph){.references = 2, .capture = capture};
    if (!call_check(call, agate_capture_retain(stream, note_gone, graph))) {
        free(graph);
        return false;
    }
    pthread_mutex_lock(&streams_lock);
    graph->next = graphs;
    graphs = graph;
    pthread_mutex_unlock(&streams_lock);
    return true;
}

bool graph_hold(struct call *call, uint64_t capture, struct stream *stream, struct queued *queued)
{
    if (!graph_is_alive(capture) && !add_graph(call, capture, stream->agate)) {
        return false;
    }
    stream->has_graphs = true;
    if (!queued) {
        return true;
    }
    struct holding *holding = malloc(sizeof *holding);
    if (!holding) {
        return call_out_of_memory(call);
    }
    queued->references++;
    queued->owners++;
    queued->graphs++;
    pthread_mutex_lock(&streams_lock);
    struct graph *graph = find(capture);
    *holding = (struct holding){graph->holdings, queued};
    graph->holdings = holding;
    pthread_mutex_unlock(&streams_lock);
    return true;
}

static struct graph *take_one(bool of_all)
{
    pthread_mutex_lock(&streams_lock);
    struct graph **link = &graphs;
    while (*link && !of_all && (*link)->references > 1) {
        link = &(*link)->next;
    }
    struct graph *graph = *link;
    *link = graph ? graph->next : NULL;
    pthread_mutex_unlock(&streams_lock);
    return graph;
}

bool graphs_review(bool all)
{
    if (!all && !(has_news && atomic_exchange(&has_news, false))) {
        return false;
    }
    for (struct graph *graph; (graph = take_one(all)); release(graph)) {
        for (struct holding *next = graph->holdings, *holding; (holding = next); free(holding)) {
            next = holding->next;
            holding->queued->graphs--;
            holding->queued->owners--;
            queued_release(holding->queued);
        }
    }
    return true;
}
