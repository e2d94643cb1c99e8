/* The compressor and the noise reduction. They measure the level in each band and choose its gain. */
#include "example.h"

#define KNEE_UNDER_SPEECH_DB 15
#define NOISE_RISE_DB_PER_S 10
#define CLEAR_OF_NOISE_DB 10

const float band_centre_hz[BANDS] = {300, 750, 1250, 1750, 2500, 3500, 5000, 7000};
/* What each band's meter reads for speech at 65 dB SPL. */
static const float speech_db_spl[BANDS] = {61, 58, 53, 50, 47, 44, 42, 39};

/* Each meter is a band-pass filter of the second order. */
static float input_gain[BANDS], feedback_1[BANDS], feedback_2[BANDS], state_1[BANDS], state_2[BANDS];
static float power[BANDS], level_db[BANDS], noise_db[BANDS];

void compressor_open(void) {
    for (int band = 0; band < BANDS; band++) {
        float angle = TURN * band_centre_hz[band] / RATE_HZ, damping = sinf(angle) / (band == 0 ? 2 : 4);
        input_gain[band] = damping / (1 + damping);
        feedback_1[band] = 2 * cosf(angle) / (1 + damping);
        feedback_2[band] = (damping - 1) / (1 + damping);
    }
}

static void measure(const float *block) {
    float sum[BANDS] = {0};
    for (int i = 0; i < BLOCK; i++)
        for (int band = 0; band < BANDS; band++) {
            float in = input_gain[band] * block[i], out = in + state_1[band];
            state_1[band] = feedback_1[band] * out + state_2[band];
            state_2[band] = feedback_2[band] * out - in;
            sum[band] += out * out;
        }
    for (int band = 0; band < BANDS; band++) power[band] += per_block(2) * (sum[band] / BLOCK - power[band]);
}

/* The gains are 0 dB for speech at 65 dB SPL, higher for softer sound, and lower for louder. */
void compressor_gains(const float *block, const Tuning *tuning, float *gain_db) {
    const float attack = per_block(tuning->attack_ms), release = per_block(tuning->release_ms);
    measure(block);
    for (int band = 0; band < BANDS; band++) {
        float rise_db = db_spl_of(power[band]) - level_db[band];
        level_db[band] += rise_db * (rise_db > 0 ? attack : release);
        float over_speech_db = fmaxf(level_db[band] - speech_db_spl[band], -KNEE_UNDER_SPEECH_DB);
        gain_db[band] = (1 / tuning->ratio - 1) * over_speech_db;

        /* The noise is the lowest recent level. A band that stays near it is turned down. */
        noise_db[band] = fminf(level_db[band], noise_db[band] + NOISE_RISE_DB_PER_S * BLOCK_MS / 1000);
        float noisiness = fmaxf(1 - (level_db[band] - noise_db[band]) / CLEAR_OF_NOISE_DB, 0);
        gain_db[band] -= tuning->noise_reduction_db * noisiness;
    }
}
