// The Levenshtein distance of one pair of strings for each thread, with a row of the table in a local array.
KERNEL void edit_distance(int n, int length, GLOBAL const unsigned char *RESTRICT a,
                          GLOBAL const unsigned char *RESTRICT b, GLOBAL int *RESTRICT distances) {
    int i = GLOBAL_X;
    if (i >= n)
        return;

    int row[65];
    for (int x = 0; x <= length; x++)
        row[x] = x;
    for (int y = 0; y < length; y++) {
        int diagonal = row[0];
        unsigned char letter = a[i * length + y];
        row[0] = y + 1;
        for (int x = 1; x <= length; x++) {
            int above = row[x];
            row[x] = min(min(above, row[x - 1]) + 1, diagonal + (letter != b[i * length + x - 1]));
            diagonal = above;
        }
    }
    distances[i] = row[length];
}
