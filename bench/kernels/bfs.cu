// One step of a breadth-first search: each vertex of the frontier marks its unvisited neighbours.
KERNEL void bfs(int n, GLOBAL const int *RESTRICT starts, GLOBAL const int *RESTRICT edges,
                GLOBAL const int *RESTRICT levels, GLOBAL int *RESTRICT next) {
    int i = GLOBAL_X;
    if (i >= n || levels[i] != 1)
        return;

    for (int j = starts[i]; j < starts[i + 1]; j++) {
        int neighbour = edges[j];
        if (levels[neighbour] == 0)
            next[neighbour] = 2;
    }
}
