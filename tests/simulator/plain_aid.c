/* A gain and a delay, with faults to plant. With -DPIPE it is a program on pipes. */
#include <math.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

static float line[4096], gain = 1, volume = 1;
static int delay = 1, at;
static long done, fault_at;
static char fault[16];

static void strike(float *receiver) {
    fprintf(stderr, "last words\n");
    if (!strcmp(fault, "abort")) abort();
    if (!strcmp(fault, "exit")) exit(0);
    if (!strcmp(fault, "nan")) *receiver = NAN;
    for (volatile int forever = !strcmp(fault, "hang"); forever;) {}
}

/* The settings are "GAIN DELAY [FAULT SAMPLE]". */
int hearing_aid_open(const char *ear, const char *settings) {
    if (sscanf(settings, "%f %d %15s %ld", &gain, &delay, fault, &fault_at) < 2) return 3;
    printf("%s is open, with no end of line", ear);
    fflush(stdout);
    if (*fault && !fault_at) strike(line);
    return 0;
}

void hearing_aid_process(const float *microphone, float *receiver, int samples) {
    for (int i = 0; i < samples; i++) {
        receiver[i] = gain * volume * line[at];
        line[at] = microphone[i];
        at = (at + 1) % delay;
        if (++done == fault_at) strike(receiver + i);
    }
}

#ifndef NO_REQUESTS
int hearing_aid_request(const char *request) {
    float db;
    if (!strcmp(request, "fitting mild 250:20 4000:40")) db = -20;
    else if (sscanf(request, "volume %f", &db) != 1) return 1;
    volume = powf(10, db / 20);
    return 0;
}
#endif

#ifdef PIPE
int main(void) {
    static float in[16384], out[16384];
    char *text = (char *)in;
    uint32_t bytes;
    for (int kind; (kind = getchar()) != EOF && fread(&bytes, 4, 1, stdin) && fread(in, bytes, 1, stdin);) {
        int32_t status = 0;
        if (kind != 'P') text[bytes] = 0;
        if (kind == 'O') status = hearing_aid_open("an ear", strchr(text, ' ') + 1);
        if (kind == 'R') status = hearing_aid_request(text);
        if (kind == 'P') hearing_aid_process(in, out, bytes / 4);
        fwrite("\0AID", 4, 1, stdout);
        fwrite(kind == 'P' ? (void *)out : &status, kind == 'P' ? bytes : 4, 1, stdout);
        fflush(stdout);
    }
}
#endif
