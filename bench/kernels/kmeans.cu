// Each thread finds the centre nearest to its point. Lanes read at a stride that only the launch knows.
KERNEL void kmeans(int n, int count, int dimensions, GLOBAL const float *RESTRICT points,
                   GLOBAL const float *RESTRICT centres, GLOBAL int *RESTRICT nearest) {
    int i = GLOBAL_X;
    if (i >= n)
        return;

    float least = 1e30f;
    int best = 0;
    for (int centre = 0; centre < count; centre++) {
        float distance = 0.0f;
        for (int axis = 0; axis < dimensions; axis++) {
            float difference = points[i * dimensions + axis] - centres[centre * dimensions + axis];
            distance += difference * difference;
        }
        if (distance < least) {
            least = distance;
            best = centre;
        }
    }
    nearest[i] = best;
}
