// SPDX-License-Identifier: GPL-2.0-or-later
// turns CPU ROUNDS: a thread that spins, sleeps and shares its CPU with a rival, by turns.
#include <semaphore.h>

#include "workload.h"

#define TURN_NS (20 * MS)

struct game {
    int cpu;
    long rounds;
    uint64_t born_ns;
    uint64_t slept_ns;
    sem_t rival_turn;
};

static void *rival(void *argument)
{
    struct game *game = argument;
    pin_to(game->cpu);
    for (long i = 0; i < game->rounds; i++) {
        sem_wait(&game->rival_turn);
        spin_for(TURN_NS);
    }
    return NULL;
}

static void *take_turns(void *argument)
{
    struct game *game = argument;
    set_name("player");
    pin_to(game->cpu);
    for (long i = 0; i < game->rounds; i++) {
        spin_for(TURN_NS);

        set_priority(PROMPT);
        game->slept_ns += sleep_for(TURN_NS);
        set_priority(ORDINARY);

        sem_post(&game->rival_turn);
        spin_for(TURN_NS);
    }
    report_life(game->born_ns);
    return NULL;
}

int main(int argc, char **argv)
{
    struct game game = {
        .cpu = (int)number_argument(argc, argv, 1),
        .rounds = number_argument(argc, argv, 2),
    };
    sem_init(&game.rival_turn, 0, 0);
    pthread_t other = start_thread(rival, &game);
    set_priority(PROMPT);
    report_ready_and_wait();

    game.born_ns = now_ns();
    join_thread(start_thread(take_turns, &game));
    join_thread(other);
    report("\"slept_ns\": %" PRIu64, game.slept_ns);
    return 0;
}
