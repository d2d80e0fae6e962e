//! Gathers what AWS shows, for the planner.

use std::collections::BTreeSet;

use futures::{StreamExt, stream::FuturesUnordered};

use crate::{
    env::Env,
    kinds,
    model::{CoreResult, Error, INVOCATION_BUDGET, Observed, Question, digest},
    toolkit::{Goal, Reader, Scene},
};

const CONCURRENT_READS: usize = 8;

/// Asks whatever `observed` does not answer yet. On an error it keeps what it has, and can be called again.
pub async fn observe(env: &Env, scene: &Scene<'_>, observed: &mut Observed) -> CoreResult<()> {
    let stop_at = env.now().plus(INVOCATION_BUDGET);
    // An answer may raise further questions. For example, a function's role is known only once the function is read.
    loop {
        let mut open: Vec<_> = questions(scene, observed).difference(&observed.answered).cloned().collect();
        if open.is_empty() {
            return Ok(());
        }
        // Shuffled, so that the reads under way draw on different rate limits.
        open.sort_by_cached_key(|question| digest(question, 4));
        let (mut reads, mut failure) = (FuturesUnordered::new(), None);
        loop {
            while failure.is_none() && reads.len() < CONCURRENT_READS && !open.is_empty() {
                if env.now() >= stop_at {
                    failure = Some(Error::ReadsUnfinished);
                }
                reads.extend(open.pop().map(|question| answer(env, scene, question)));
            }
            match reads.next().await {
                Some(Ok(answer)) => observed.merge(answer),
                Some(Err(error)) => failure = failure.or(Some(error)),
                None => break,
            }
        }
        if let Some(error) = failure {
            return Err(error);
        }
    }
}

fn questions(scene: &Scene<'_>, known: &Observed) -> BTreeSet<Question> {
    if scene.goal == Goal::Release {
        return BTreeSet::new();
    }
    let claimants = kinds::sole_claims(scene.spec).into_iter().map(Question::Claimant);
    kinds::all().flat_map(|kind| kind.questions(scene, known)).chain(claimants).collect()
}

async fn answer(env: &Env, scene: &Scene<'_>, question: Question) -> CoreResult<Observed> {
    let mut reader = Reader { env, scene, answer: Observed::default() };
    kinds::answer(&mut reader, &question).await?;
    reader.answer.answered.insert(question);
    Ok(reader.answer)
}
