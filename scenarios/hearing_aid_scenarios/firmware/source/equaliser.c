/* Applies the bands' gains and the frequency shift, with one filter that is made anew for each block.
 *
 * The filter is the sum of a band-pass filter for each band. Turning the phase of the upper ones a
 * little further in each block shifts their frequencies.
 */
#include "example.h"

#define TAPS 96
#define FIRST_SHIFTED_BAND 2

static const float edge_hz[BANDS + 1] = {0, 500, 1000, 1500, 2000, 3000, 4000, 6000, 8500};
static float in_phase[BANDS][TAPS], quadrature[BANDS][TAPS];
static float filter[TAPS], history[TAPS - 1 + BLOCK], phase;

void equaliser_open(void) {
    for (int band = 0; band < BANDS; band++)
        for (int k = 0; k < TAPS; k++) {
            float lag = (TAPS - 1) / 2.0f - k, window = 0.54f + 0.46f * cosf(TURN * lag / TAPS);
            float low = TURN * edge_hz[band] / RATE_HZ * lag, high = TURN * edge_hz[band + 1] / RATE_HZ * lag;
            in_phase[band][k] = window * (sinf(high) - sinf(low)) / (TURN / 2 * lag);
            quadrature[band][k] = window * (cosf(low) - cosf(high)) / (TURN / 2 * lag);
        }
}

static void make_filter(const float *gain_db) {
    const float cosine = cosf(phase), sine = sinf(phase);
    memset(filter, 0, sizeof filter);
    for (int band = 0; band < BANDS; band++) {
        float gain = from_db(gain_db[band]);
        float direct = band < FIRST_SHIFTED_BAND ? gain : gain * cosine;
        float turned = band < FIRST_SHIFTED_BAND ? 0 : gain * sine;
        for (int k = 0; k < TAPS; k++) filter[k] += direct * in_phase[band][k] - turned * quadrature[band][k];
    }
}

/* The block fades from the old filter to the new, since a sudden change would buzz. */
void equaliser_apply(float *block, const float *gain_db, float shift_hz) {
    float before[BLOCK], after[BLOCK];
    push(history, TAPS - 1 + BLOCK, block);
    correlate(before, history, filter, TAPS);
    phase = shift_hz == 0 ? 0 : fmodf(phase + TURN * shift_hz * BLOCK / RATE_HZ, TURN);
    make_filter(gain_db);
    correlate(after, history, filter, TAPS);
    for (int i = 0; i < BLOCK; i++) block[i] = before[i] + (after[i] - before[i]) * (float)(i + 1) / BLOCK;
}
