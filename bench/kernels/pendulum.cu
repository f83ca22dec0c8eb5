// Double precision: damped, stiffening oscillators stepped by the midpoint rule.
DEVICE double force(double position, double velocity) {
    return -position / (1.0 + position * position) - 0.1 * velocity - position * position * position;
}

KERNEL void pendulum(int n, int steps, GLOBAL const double *RESTRICT start, GLOBAL double *RESTRICT end) {
    int i = GLOBAL_X;
    if (i >= n)
        return;

    const double h = 1.0 / 64;
    double position = start[i], velocity = 0.0;
    for (int step = 0; step < steps; step++) {
        double middle = position + 0.5 * h * velocity;
        double speed = velocity + 0.5 * h * force(position, velocity);
        position += h * speed;
        velocity += h * force(middle, speed);
    }
    end[i] = position;
}
