//! Gathers what AWS shows, for the planner.

use std::collections::{BTreeSet, VecDeque};

use futures::{StreamExt, stream::FuturesUnordered};

use crate::{
    access,
    classify::Class,
    env::Env,
    kinds,
    model::{AwsError, CoreResult, Error, INVOCATION_BUDGET, Observed, Question, ReadProgress, Time, digest},
    toolkit::{Goal, Reader, Scene},
};

const USUAL_CONCURRENT_READS: usize = 8;
/// While no read is throttled, their number grows slowly from the usual one to this.
const MOST_CONCURRENT_READS: usize = 24;
/// After so many throttled questions with no answer between them, the rest is left to a later invocation.
const MAX_THROTTLES_IN_A_ROW: usize = 8;
/// After so many answers, the questions that they raise join the rest. Left to the end, they would all be of one action.
const ANSWERS_BETWEEN_REFILLS: usize = 100;

/// Asks whatever `observed` does not answer yet. On an error it keeps what it has, and can be called again.
pub async fn observe(env: &Env, scene: &Scene<'_>, observed: &mut Observed) -> CoreResult<()> {
    let (stop_at, answered_before) = (env.now().plus(INVOCATION_BUDGET), observed.answered.len());
    // An answer may raise further questions. For example, a function's role is known only once the function is read.
    loop {
        let open = open_questions(scene, observed);
        if open.is_empty() {
            return Ok(());
        }
        if env.now() >= stop_at {
            return Err(unfinished(scene, observed, None));
        }
        match ask(env, scene, observed, open, stop_at).await {
            Err(Error::Aws(error)) if error.is(Class::Throttled) && observed.answered.len() > answered_before => {
                return Err(unfinished(scene, observed, Some(error)));
            }
            other => other?,
        }
    }
}

/// Asks until all of `open` are answered or the time is up. A throttled question goes to the back, and slows the rest.
async fn ask(
    env: &Env,
    scene: &Scene<'_>,
    observed: &mut Observed,
    mut open: VecDeque<Question>,
    stop_at: Time,
) -> CoreResult<()> {
    let (mut reads, mut under_way) = (FuturesUnordered::new(), BTreeSet::new());
    let (mut width, mut throttles, mut result) = (USUAL_CONCURRENT_READS, 0, Ok(()));
    let mut answers_at_this_width = 0;
    loop {
        while result.is_ok() && reads.len() < width && env.now() < stop_at {
            let Some(question) = open.pop_front() else { break };
            under_way.insert(question.clone());
            reads.push(async move { (answer(env, scene, &question).await, question) });
        }
        let Some((answer, question)) = reads.next().await else { return result };
        under_way.remove(&question);
        match answer {
            Ok(answer) => {
                observed.merge(answer);
                if observed.answered.len().is_multiple_of(ANSWERS_BETWEEN_REFILLS) {
                    open = open_questions(scene, observed);
                    open.retain(|question| !under_way.contains(question));
                }
                (answers_at_this_width, throttles) = (answers_at_this_width + 1, 0);
                if answers_at_this_width >= width {
                    (width, answers_at_this_width) = (MOST_CONCURRENT_READS.min(width + 1), 0);
                }
            }
            Err(error) if error.is(Class::Throttled) && throttles < MAX_THROTTLES_IN_A_ROW => {
                open.push_back(question);
                (width, answers_at_this_width, throttles) = (width.div_ceil(2), 0, throttles + 1);
            }
            Err(error) => result = result.and(Err(error)),
        }
    }
}

fn unfinished(scene: &Scene<'_>, observed: &Observed, throttle: Option<AwsError>) -> Error {
    let progress = ReadProgress { reads: observed.answered.len(), remaining: open_questions(scene, observed).len() };
    Error::ReadsUnfinished { progress, throttle }
}

/// In a shuffled order, so that the reads under way draw on different rate limits.
fn open_questions(scene: &Scene<'_>, known: &Observed) -> VecDeque<Question> {
    if scene.goal == Goal::Release {
        return VecDeque::new();
    }
    let claimants = kinds::sole_claims(scene.spec).into_iter().map(Question::Claimant);
    let of_kinds = kinds::all().flat_map(|kind| kind.questions(scene, known));
    let mut all: BTreeSet<_> = of_kinds.chain(claimants).chain(access::observe::questions(scene, known)).collect();
    all.extend(scene.bake().filter(|bake| !bake.alarms.is_empty()).map(|_| Question::Alarms));
    let mut open: Vec<_> = all.difference(&known.answered).cloned().collect();
    open.sort_by_cached_key(|question| digest(question, 4));
    open.into()
}

async fn answer(env: &Env, scene: &Scene<'_>, question: &Question) -> CoreResult<Observed> {
    let mut reader = Reader { env, scene, answer: Observed::default() };
    kinds::answer(&mut reader, question).await?;
    reader.answer.answered.insert(question.clone());
    Ok(reader.answer)
}
