//! Work for many deployments in one invocation, so that a slow account holds up no other.

use futures::{StreamExt, stream::FuturesUnordered};

use crate::{
    env::Env,
    model::{CoreResult, Time},
};

const AT_ONCE: usize = 16;

/// Begins none after `stop_at`. It goes on after a failure, and returns the first one.
pub async fn side_by_side(
    env: &Env,
    tasks: Vec<impl Future<Output = CoreResult<()>>>,
    stop_at: Time,
) -> CoreResult<()> {
    let (mut waiting, mut under_way, mut first) = (tasks.into_iter(), FuturesUnordered::new(), Ok(()));
    loop {
        if env.now() < stop_at {
            let room = AT_ONCE - under_way.len();
            under_way.extend(waiting.by_ref().take(room));
        }
        let Some(result) = under_way.next().await else { return first };
        first = first.and(result);
    }
}
