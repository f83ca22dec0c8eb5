// An array of structures: particles fall, and bounce off the floor.
typedef struct {
    float x, y, z, vx, vy, vz, weight, charge;
} Particle;

KERNEL void particles(int n, float dt, GLOBAL const Particle *RESTRICT before, GLOBAL Particle *RESTRICT after) {
    int i = GLOBAL_X;
    if (i >= n)
        return;

    Particle p = before[i];
    p.vz -= dt * p.weight;
    p.x += dt * p.vx;
    p.y += dt * p.vy;
    p.z += dt * p.vz;
    if (p.z < 0.0f) {
        p.z = -p.z;
        p.vz = -p.vz;
    }
    after[i] = p;
}
