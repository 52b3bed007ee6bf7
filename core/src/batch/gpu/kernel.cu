// One thread takes one member from a stop to the next. The definitions and the programs that this needs come before it.

// `in` has the given slots, whether each column varies, the saved times, and the columns of the starts and the parameters.
// `out` gets each member's saved states and its end.
extern "C" __global__ void __launch_bounds__(THREADS)
solve(const real *__restrict__ in, real *__restrict__ out, unsigned count, unsigned saves) {
    const unsigned member = blockIdx.x * THREADS + threadIdx.x;
    if (member >= count) return;
    const real *varies = in + GIVEN, *times = varies + COLUMNS, *column = times + saves;
    const real never = DIRECTION * constant(0x7ff0000000000000ull);
    out += member * (saves + 1ull) * D;

    real s[SLOTS] = {};
#pragma unroll
    for (int i = 0; i < GIVEN; i++) s[i] = in[i];
#pragma unroll
    for (int i = 0; i < COLUMNS; i++) {
        s[U + i] = column[varies[i] > 0 ? member : 0];
        column += varies[i] > 0 ? count : 1;
    }
    s[SAVE] = saves > 0 ? times[0] : never;

    unsigned saved = 0;
    do {
        s[PHASE] = BEGINNING;
        begin(s);
        while (s[PHASE] == STEPPING) {
            // The compiler can now drop the selections by which lanes leave a member alone.
            s[PHASE] = STEPPING;
            turn(s);
            while (SAVES && (s[SAVE] - s[T]) * DIRECTION <= 0) {
                output(s);
#pragma unroll
                for (int i = 0; i < D; i++) out[saved * D + i] = s[OUTPUT + i];
                s[SAVE] = ++saved < saves ? times[saved] : never;
            }
        }
    } while (s[PHASE] == BEGINNING);
#pragma unroll
    for (int i = 0; i < D; i++) out[saves * D + i] = s[PHASE] == DONE ? s[U + i] : constant(0x7ff8000000000000ull);
}
