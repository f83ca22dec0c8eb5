// Conditional nodes: if, if-else, while and switch, built by hand and by capture.
#include "check.h"

__global__ void append(int *number, int digit) { *number = *number * 10 + digit; }
__global__ void choose(cudaGraphConditionalHandle handle, const int *choice) { cudaGraphSetConditional(handle, *choice); }
__global__ void countDown(cudaGraphConditionalHandle handle, int *left) { cudaGraphSetConditional(handle, --*left > 0); }

cudaStream_t stream;
int *number, *choice;

template <class Work> void captureInto(cudaGraph_t graph, Work work) {
    CHECK(cudaStreamBeginCaptureToGraph(stream, graph, nullptr, nullptr, 0, cudaStreamCaptureModeGlobal));
    work();
    CHECK(cudaStreamEndCapture(stream, &graph));
}

cudaError_t addConditional(cudaGraph_t graph, cudaGraphNode_t *last, cudaGraphConditionalHandle handle,
                           cudaGraphConditionalNodeType type, unsigned size, cudaGraph_t **bodies) {
    cudaGraphNodeParams node = {cudaGraphNodeTypeConditional};
    node.conditional.handle = handle, node.conditional.type = type, node.conditional.size = size;
    cudaGraphNode_t before = *last;
    const cudaError_t result = cudaGraphAddNode(last, graph, &before, nullptr, before ? 1 : 0, &node);
    *bodies = node.conditional.phGraph_out;
    return result;
}

void run(const char *what, cudaGraph_t graph, std::vector<int> choices) {
    cudaGraphExec_t instance;
    CHECK(cudaGraphInstantiate(&instance, graph));
    printf("%s:", what);
    for (int value : choices) {
        CHECK(cudaMemcpy(choice, &value, sizeof value, cudaMemcpyHostToDevice));
        CHECK(cudaMemset(number, 0, sizeof *number));
        CHECK(cudaGraphLaunch(instance, stream));
        printf(" %d", download(number, 1)[0]);
    }
    printf("\n");
    CHECK(cudaGraphExecDestroy(instance));
}

cudaGraph_t branching(cudaGraphConditionalNodeType type, unsigned size) {
    cudaGraph_t graph, *bodies;
    cudaGraphConditionalHandle handle;
    cudaGraphNode_t last;
    size_t one = 1;
    CHECK(cudaGraphCreate(&graph, 0));
    CHECK(cudaGraphConditionalHandleCreate(&handle, graph));
    captureInto(graph, [&] { choose<<<1, 1, 0, stream>>>(handle, choice); });
    CHECK(cudaGraphGetNodes(graph, &last, &one));
    CHECK(addConditional(graph, &last, handle, type, size, &bodies));
    for (unsigned body = 0; body < size; body++)
        captureInto(bodies[body], [&] { append<<<1, 1, 0, stream>>>(number, body + 1); });
    CHECK(cudaStreamBeginCaptureToGraph(stream, graph, &last, nullptr, 1, cudaStreamCaptureModeGlobal));
    append<<<1, 1, 0, stream>>>(number, 9);
    CHECK(cudaStreamEndCapture(stream, &graph));
    return graph;
}

int main() {
    setvbuf(stdout, nullptr, _IOLBF, 0);
    CHECK(cudaStreamCreate(&stream));
    number = upload(std::vector<int>(1)), choice = upload(std::vector<int>(1));
    run("if", branching(cudaGraphCondTypeIf, 1), {0, 1, 7});
    run("if-else", branching(cudaGraphCondTypeIf, 2), {0, 1, 7});
    run("switch", branching(cudaGraphCondTypeSwitch, 3), {0, 1, 2, 3});

    int *zero = upload(std::vector<int>(1));
    cudaGraph_t graph, other, *bodies, *nested;
    cudaGraphConditionalHandle loop, inner, unused;
    cudaGraphNode_t last = nullptr, inside = nullptr;
    CHECK(cudaGraphCreate(&graph, 0));
    CHECK(cudaGraphConditionalHandleCreate(&loop, graph, 1, cudaGraphCondAssignDefault));
    CHECK(addConditional(graph, &last, loop, cudaGraphCondTypeWhile, 1, &bodies));
    CHECK(cudaGraphConditionalHandleCreate(&inner, bodies[0], 1, cudaGraphCondAssignDefault));
    CHECK(addConditional(bodies[0], &inside, inner, cudaGraphCondTypeIf, 1, &nested));
    captureInto(nested[0], [&] {
        append<<<1, 1, 0, stream>>>(number, 4);
        choose<<<1, 1, 0, stream>>>(inner, zero);
    });
    CHECK(cudaStreamBeginCaptureToGraph(stream, bodies[0], &inside, nullptr, 1, cudaStreamCaptureModeGlobal));
    append<<<1, 1, 0, stream>>>(number, 5);
    countDown<<<1, 1, 0, stream>>>(loop, choice);
    CHECK(cudaStreamEndCapture(stream, &other));
    run("while", graph, {1, 3, 4});

    cudaGraphNodeType type;
    cudaGraphNode_t node = nullptr;
    cudaGraphExec_t first, second;
    CHECK(cudaGraphNodeGetType(last, &type));
    printf("type %d\n", type);
    SHOW(cudaGraphClone(&other, graph));
    SHOW(cudaGraphInstantiate(&first, graph));
    SHOW(cudaGraphInstantiate(&second, graph));
    const cudaHostNodeParams call = {free, nullptr};
    SHOW(cudaGraphAddHostNode(&node, bodies[0], nullptr, 0, &call));
    CHECK(cudaGraphExecDestroy(first));
    SHOW(cudaGraphInstantiate(&first, graph));
    node = nullptr;
    SHOW(addConditional(graph, &node, loop, cudaGraphCondTypeIf, 1, &nested));
    CHECK(cudaGraphCreate(&other, 0));
    SHOW(cudaGraphAddChildGraphNode(&node, other, nullptr, 0, graph));
    SHOW(cudaGraphConditionalHandleCreate(&unused, other, 0, 2));
    CHECK(cudaGraphConditionalHandleCreate(&unused, other));
    SHOW(cudaGraphInstantiate(&second, other));
    node = nullptr;
    SHOW(addConditional(other, &node, unused, cudaGraphCondTypeWhile, 2, &nested));
    SHOW(addConditional(other, &node, unused, cudaGraphCondTypeIf, 3, &nested));
    SHOW(addConditional(other, &node, unused, cudaGraphCondTypeSwitch, 0, &nested));
    SHOW(cudaGraphDestroy(bodies[0]));
}
