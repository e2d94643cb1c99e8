/* An example hearing aid. It is there to be read and changed, and is not fit to be worn.
 *
 *   microphone -> canceller -> compressor and noise reduction -> equaliser and shift -> limiter -> receiver
 */
#include <stdio.h>
#include <stdlib.h>

#include "example.h"
#include "hearing_aid.h"

#define MOST_FREQUENCIES 32

static Tuning tuning = {
    .gain_db = 0,
    .ratio = 1.6f,
    .attack_ms = 5,
    .release_ms = 60,
    .noise_reduction_db = 4,
    .limit_db_spl = 100,
    .step = 0.016f,
    .shift_hz = 20,
    .noise_db_spl = 20,
};

typedef struct {
    const char *name;
    float bass_db, noise_reduction, canceller; /* The last two scale the tuning. */
} Program;

static const Program programs[] = {
    {"1", 0, 1, 1},  /* Everyday. */
    {"2", -6, 2, 1}, /* Noisy places. */
    {"3", 3, 0, 1},  /* Music. */
    {"canceller-off", 0, 1, 0},
    {"test-box", 0, 0, 0}, /* Nothing that would fight a steady tone. */
};

static const Program *program = programs;
static float prescribed_db[BANDS], volume_db;
static uint32_t noise_state;

static float loss_at(float at_hz, const float *hz, const float *loss_db, int count) {
    int above = 0;
    while (above < count - 1 && hz[above] < at_hz) above++;
    if (above == 0 || hz[above] <= at_hz) return loss_db[above];
    float share = logf(at_hz / hz[above - 1]) / logf(hz[above] / hz[above - 1]);
    return loss_db[above - 1] + share * (loss_db[above] - loss_db[above - 1]);
}

/* Prescribe the gain for speech at 65 dB SPL, after the NAL-R rule, from text such as "500:35 1000:40". */
static int fit(const char *audiogram) {
    static const float shape_db[BANDS] = {-15, -3, 0, -1, -1.5f, -2, -2, -2};
    float hz[MOST_FREQUENCIES], loss_db[MOST_FREQUENCIES], sum_db = 0;
    int count = 0, used;
    while (count < MOST_FREQUENCIES && sscanf(audiogram, "%f:%f %n", hz + count, loss_db + count, &used) == 2)
        count++, audiogram += used;
    if (count == 0 || *audiogram) return 1;
    for (float at_hz = 500; at_hz <= 2000; at_hz *= 2) sum_db += loss_at(at_hz, hz, loss_db, count);
    for (int band = 0; band < BANDS; band++) {
        float here_db = loss_at(band_centre_hz[band], hz, loss_db, count);
        prescribed_db[band] = fmaxf(0.05f * sum_db + 0.31f * here_db + shape_db[band], 0);
    }
    return 0;
}

/* Add the prescription and the wearer's settings. They glide, so that a change makes no click. */
static void add_settings(const Tuning *now, float *gain_db) {
    static float set_db[BANDS];
    for (int band = 0; band < BANDS; band++) {
        float wanted_db = prescribed_db[band] + now->gain_db + volume_db;
        if (band_centre_hz[band] < 1000) wanted_db += now->bass_db + program->bass_db;
        if (band_centre_hz[band] > 2000) wanted_db += now->treble_db;
        float left_db = wanted_db - set_db[band];
        if (fabsf(left_db) > 0.001f) set_db[band] += per_block(10) * left_db;
        gain_db[band] += set_db[band];
    }
}

static void limit(float *block, float limit_db_spl) {
    static float peak;
    const float ceiling = 1.41421356f * rms_at(limit_db_spl), decay = 1 - per_block(50) / BLOCK;
    for (int i = 0; i < BLOCK; i++) {
        float size = fabsf(block[i]);
        peak = size > peak * decay ? size : peak * decay;
        if (peak > ceiling) block[i] *= ceiling / peak;
    }
}

int hearing_aid_open(const char *ear, const char *settings) {
    noise_state = strcmp(ear, "left") == 0 ? 1 : 2;
    compressor_open();
    equaliser_open();
    fit("250:35 750:35 1000:40 2000:50 4000:60 6000:65"); /* N3, until it is fitted. */
    return faults_open(ear, settings ? settings : "", &tuning);
}

void hearing_aid_process(const float *microphone, float *receiver, int samples) {
    if (samples != BLOCK) {
        fprintf(stderr, "This firmware needs `block = %d`, and got %d samples.\n", BLOCK, samples);
        abort();
    }
    Tuning now = tuning;
    now.noise_reduction_db *= program->noise_reduction;
    now.step *= program->canceller;
    now.shift_hz *= program->canceller;

    float block[BLOCK], gain_db[BANDS], noise_rms = rms_at(now.noise_db_spl);
    for (int i = 0; i < BLOCK; i++) block[i] = microphone[i] + noise_rms * noise(&noise_state);
    faults_at_microphone(block, &now);
    canceller_subtract(block, now.step);
    compressor_gains(block, &now, gain_db);
    add_settings(&now, gain_db);
    faults_in_gains(block, gain_db);
    equaliser_apply(block, gain_db, now.shift_hz);
    limit(block, now.limit_db_spl);
    faults_at_receiver(block);
    canceller_remember(block);
    memcpy(receiver, block, sizeof block);
}

int hearing_aid_request(const char *request) {
    faults_on_request();
    if (sscanf(request, "volume %f", &volume_db) == 1) return 0;
    int name_end = 0;
    if (sscanf(request, "fitting %*s%n", &name_end) == 0 && name_end) return fit(request + name_end);
    for (size_t i = 0; i < sizeof programs / sizeof *programs; i++)
        if (strncmp(request, "program ", 8) == 0 && strcmp(request + 8, programs[i].name) == 0) {
            program = programs + i;
            return 0;
        }
    return 1;
}
