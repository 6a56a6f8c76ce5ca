/* The rule by which vLLM 0.36 drafts tokens in suffix decoding, applied to replies that are already known.
 *
 * A sampled token equals the drafted one as often as vLLM accepts that draft, so a recorded reply can stand in
 * for the model. drafter.py declares the same structures and owns all of the memory.
 */
#include <stdint.h>

enum { SLOTS = 8, CANDIDATES = 2 * SLOTS, DEPTH = 24, LONGEST = 64 };

typedef struct {
    const int32_t *tokens;  /* the prompt and the whole reply */
    const int32_t *earlier; /* for each place, the last place before it with the same token, or -1 */
    int64_t known, end;     /* how many tokens the server has so far, and will have */
} Sequence;

typedef struct {
    int32_t *tokens; /* a ring of finished replies, each followed by -1 */
    int64_t *index;  /* [keys of 4 or 2 tokens][bucket][slot]: document << 32 | place, or -1 */
    int64_t size, buckets, head, documents;
} Corpus;

/* The slots of the key that ends just before `end`. */
static int64_t *slots(const Corpus *corpus, const int32_t *end, int key) {
    uint64_t hash = 0;
    for (int back = 1; back <= key; back++) hash = (hash ^ (uint64_t)end[-back]) * 0x9E3779B97F4A7C15u;
    int64_t bucket = (((int64_t)hash >> 29) ^ (int64_t)hash) & (corpus->buckets - 1);
    return corpus->index + ((key == 2) * corpus->buckets + bucket) * SLOTS;
}

void remember(Corpus *corpus, const int32_t *reply, int64_t length) {
    if (length >= corpus->size) reply += length - corpus->size + 1, length = corpus->size - 1;
    if (corpus->head + length + 1 > corpus->size) corpus->head = 0;
    for (int64_t at = 0; at < length; at++) {
        corpus->tokens[corpus->head + at] = reply[at];
        for (int key = 2; key <= 4 && key <= at; key += 2)
            slots(corpus, reply + at, key)[corpus->documents % SLOTS] = corpus->documents << 32 | (corpus->head + at);
    }
    corpus->tokens[corpus->head + length] = -1;
    corpus->head += length + 1;
    corpus->documents++;
}

/* How many tokens before `place` in `text` equal the last ones of the sequence. */
static int matching(const Sequence *sequence, const int32_t *text, int64_t place) {
    int count = 0;
    while (count < DEPTH && count < place && count < sequence->known &&
           text[place - 1 - count] == sequence->tokens[sequence->known - 1 - count])
        count++;
    return count;
}

/* Each drafter fills the start of `draft`, and returns the length of the match that it continues. */
static int from_itself(const Sequence *sequence, int length, int32_t *draft) {
    int best = 0;
    int64_t place = 0;
    for (int64_t at = sequence->earlier[sequence->known - 1]; at >= 0 && best < DEPTH; at = sequence->earlier[at]) {
        int match = matching(sequence, sequence->tokens, at + 1);
        if (match > best) best = match, place = at + 1;
    }
    for (int n = 0; best && n < length && place + n < sequence->known; n++) draft[n] = sequence->tokens[place + n];
    return best;
}

/* The entries vote token by token, and a tie goes to the newest. Returns the sum of the winners' votes. */
static int vote(const Corpus *corpus, int64_t *entries, int count, int length, int32_t *chain) {
    int sum = 0;
    for (int n = 0; n < length; n++) {
        int32_t next[CANDIDATES];
        int most = 0, winner = 0, kept = 0;
        for (int c = 0; c < count; c++) {
            int64_t place = (uint32_t)entries[c] + n;
            next[c] = place < corpus->size ? corpus->tokens[place] : -1;
        }
        for (int c = 0; c < count; c++) {
            int votes = 0;
            for (int other = 0; other < count; other++) votes += next[c] >= 0 && next[other] == next[c];
            if (votes > most || (votes == most && entries[c] > entries[winner])) most = votes, winner = c;
        }
        if (!most) break;
        sum += most;
        chain[n] = next[winner];
        for (int c = 0; c < count; c++)
            if (next[c] == chain[n]) entries[kept++] = entries[c];
        count = kept;
    }
    return sum;
}

/* It drafts only if it matches more than `to_beat` tokens. */
static void from_corpus(const Corpus *corpus, const Sequence *sequence, int length, int to_beat, int32_t *draft) {
    int64_t entries[CANDIDATES];
    int matches[CANDIDATES], count = 0;
    uint32_t lengths = 0;
    for (int key = 4; key >= 2; key -= 2) {
        if (sequence->known < key) continue;
        const int64_t *slot = slots(corpus, sequence->tokens + sequence->known, key);
        for (int s = 0; s < SLOTS; s++) {
            uint32_t place = (uint32_t)slot[s];
            int fresh = slot[s] >= 0 && corpus->tokens[place] >= 0;
            for (int c = 0; c < count; c++) fresh &= (uint32_t)entries[c] != place;
            if (fresh && (matches[count] = matching(sequence, corpus->tokens, place)) >= key)
                lengths |= 1u << matches[count], entries[count++] = slot[s];
        }
    }
    if (!(lengths >> (to_beat + 1))) return;
    int32_t best[LONGEST];
    int best_match = 0, best_votes = -1, best_voters = 1;
    for (int match = DEPTH; match >= 2; match--) {
        if (!(lengths >> match & 1)) continue;
        int64_t voting[CANDIDATES];
        int32_t chain[LONGEST];
        int voters = 0;
        for (int c = 0; c < count; c++)
            if (matches[c] >= match) voting[voters++] = entries[c];
        for (int n = 0; n < length; n++) chain[n] = sequence->tokens[sequence->known - 1];
        int votes = vote(corpus, voting, voters, length, chain);
        if (votes * best_voters > best_votes * voters) {
            best_match = match, best_votes = votes, best_voters = voters;
            for (int n = 0; n < length; n++) best[n] = chain[n];
        }
    }
    for (int n = 0; best_match > to_beat && n < length; n++) draft[n] = best[n];
}

/* One step of one sequence. It drafts `length` tokens, of which the server checks `checked`. */
static int64_t step(const Corpus *corpus, Sequence *sequence, int length, int checked) {
    int32_t draft[LONGEST];
    int64_t before = sequence->known;
    if (checked) {
        for (int n = 0; n < length; n++) draft[n] = sequence->tokens[before - 1];
        int match = from_itself(sequence, length, draft);
        if (corpus->size) from_corpus(corpus, sequence, length, match, draft);
    }
    for (int n = 0; n < checked && sequence->known + 1 < sequence->end; n++, sequence->known++)
        if (draft[n] != sequence->tokens[sequence->known]) break;
    return ++sequence->known - before;
}

/* Steps all sequences until one ends or they have grown by more than `room` tokens. Returns the steps.
 * The last `starting` of them read their prompt in the first step, and so have no draft in it. */
int64_t decode(const Corpus *corpus, Sequence **batch, int count, int starting, int length, int checked, int64_t room) {
    for (int64_t steps = 1;; steps++, starting = 0) {
        int ended = 0;
        for (int s = 0; s < count; s++) {
            room -= step(corpus, batch[s], length, s < count - starting ? checked : 0);
            ended |= batch[s]->known == batch[s]->end;
        }
        if (ended || room < 0) return steps;
    }
}
