/* The feedback canceller: a filter that learns the path from the receiver to the microphone.
 *
 * It learns once a block, by normalised least mean squares. Both of its signals first lose what a
 * predictor can foresee of them, so that a held note teaches it little. Filters are stored with the
 * tap for the newest sample last.
 */
#include "example.h"

#define TAPS (3 * BLOCK)
#define ORDER 12
#define PREDICTOR_STEP 0.003f
/* The gain of a typical aid, as a ratio of powers. It puts the error on the scale of the receiver. */
#define ERROR_WEIGHT 100

static float path[TAPS];
static float whitener[ORDER + 1] = {[ORDER - 1] = -0.8f, [ORDER] = 1};
static float played[TAPS - 1 + BLOCK], white_played[TAPS - 1 + BLOCK];
static float errors[ORDER + BLOCK + BLOCK];
static float error_power, white_power;

static void learn_whitener(const float *error, const float *white_error) {
    float gradient[BLOCK], power = power_of(error);
    error_power = fmaxf(power, error_power + per_block(10) * (power - error_power));
    correlate(gradient, errors, white_error, BLOCK);
    for (int k = 0; k < ORDER; k++)
        whitener[k] -= PREDICTOR_STEP * gradient[k] / (ORDER * error_power + 1e-14f);
}

static void learn_path(const float *white_error, float step) {
    float gradient[TAPS], played_power = 0, power = power_of(white_error);
    for (int at = 0; at < TAPS; at += BLOCK) {
        correlate(gradient + at, white_played + at, white_error, BLOCK);
        played_power += BLOCK * power_of(white_played + at + BLOCK - 1);
    }
    /* The error's own power slows learning at an onset, which the receiver has not yet played. */
    white_power = fmaxf(power, white_power + per_block(10) * (power - white_power));
    float scale = step / (played_power + ERROR_WEIGHT * TAPS * white_power + 1e-14f);
    for (int k = 0; k < TAPS; k++) path[k] += scale * gradient[k];
}

void canceller_subtract(float *block, float step) {
    if (step == 0) return;
    float feedback[BLOCK], white[BLOCK];
    correlate(feedback, played, path, TAPS);
    for (int i = 0; i < BLOCK; i++) block[i] -= feedback[i];

    correlate(white, played + TAPS - 1 - ORDER, whitener, ORDER + 1);
    push(white_played, TAPS - 1 + BLOCK, white);
    push(errors, ORDER + BLOCK, block);
    correlate(white, errors, whitener, ORDER + 1);
    learn_path(white, step);
    learn_whitener(block, white);
}

void canceller_remember(const float *block) { push(played, TAPS - 1 + BLOCK, block); }

float canceller_path_power(void) {
    float sum = 0;
    for (int k = 0; k < TAPS; k++) sum += path[k] * path[k];
    return sum;
}
