//! The gRPC methods of a provider. Terraform takes any other for one that is not implemented.

use axum::Router;
use axum::extract::Request;
use axum::routing::{MethodRouter, post};
use prost::Message;
use tokio_util::sync::CancellationToken;
use tonic::server::Grpc;
use tonic::{Response, Status};
use tonic_prost::ProstCodec;

use super::calls::{self, Done};
use super::diagnostics::Answer;
use super::planning;
use super::schema::{self, ALLOCATION, Attribute, CLAIM, OF_ALLOCATION, OF_CLAIM, OF_OFFER};
use super::state::State;
use super::wire::{
    Applied, Change, Configuration, Diagnostics, DynamicValue, Import, Imported, ImportedResource,
    NewState, Planned, Read, Upgrade,
};
use super::worker::Queue;

pub fn routes(queue: Queue, shutdown: CancellationToken) -> Router {
    let nothing = || unary(&queue, async |_, (): ()| ());
    let methods = [
        ("GetProviderSchema", unary(&queue, async |_, (): ()| schema::all())),
        ("ValidateProviderConfig", nothing()),
        ("ValidateResourceConfig", unary(&queue, validate)),
        ("ValidateDataResourceConfig", unary(&queue, validate)),
        ("ConfigureProvider", unary(&queue, configure)),
        ("UpgradeResourceState", unary(&queue, upgrade)),
        ("ReadResource", unary(&queue, refresh)),
        ("PlanResourceChange", unary(&queue, plan)),
        ("ApplyResourceChange", unary(&queue, apply)),
        ("ImportResourceState", unary(&queue, import)),
        ("ReadDataSource", unary(&queue, read_data)),
        // A write that is under way is short, and better finished.
        ("StopProvider", nothing()),
    ];
    let shut_down = move |_, (): ()| {
        shutdown.cancel();
        std::future::ready(())
    };
    let router = Router::new().route("/plugin.GRPCController/Shutdown", unary(&queue, shut_down));
    let add = |router: Router, (name, it)| router.route(&format!("/tfplugin6.Provider/{name}"), it);
    let unimplemented = async || Status::unimplemented("").into_http::<axum::body::Body>();
    methods.into_iter().fold(router, add).fallback(unimplemented)
}

fn unary<Q, A, F>(
    queue: &Queue,
    method: impl Fn(Queue, Q) -> F + Clone + Send + Sync + 'static,
) -> MethodRouter
where
    Q: Message + Default + 'static,
    A: Message + 'static,
    F: Future<Output = A> + Send + 'static,
{
    let queue = queue.clone();
    let service = tower::service_fn(move |request: tonic::Request<Q>| {
        let answer = method(queue.clone(), request.into_inner());
        async { Ok::<_, Status>(Response::new(answer.await)) }
    });
    post(async |request: Request| {
        Grpc::new(ProstCodec::<A, Q>::default()).unary(service, request).await
    })
}

fn state_of(wire: Option<&DynamicValue>) -> Answer<State> {
    State::decode(wire).map(Option::unwrap_or_default)
}

fn new_state(done: Answer<Done>, attributes: &[Attribute]) -> NewState {
    let (state, diagnostics) =
        done.map_or_else(|errors| (None, errors), |(it, said)| (Some(it), said));
    NewState { state: State::encode(state.as_ref(), attributes), diagnostics }
}

async fn validate(_: Queue, Configuration { type_name, config }: Configuration) -> Diagnostics {
    let check = |config| if type_name == ALLOCATION { Ok(()) } else { calls::validate(&config) };
    Diagnostics { diagnostics: state_of(config.as_ref()).and_then(check).err().unwrap_or_default() }
}

async fn configure(queue: Queue, request: Configuration) -> Diagnostics {
    let done = async { queue.configure(state_of(request.config.as_ref())?).await };
    Diagnostics { diagnostics: done.await.unwrap_or_else(|errors| errors) }
}

/// Attributes are only ever added, and Terraform reads one that a state lacks as null.
async fn upgrade(_: Queue, request: Upgrade) -> NewState {
    let state = request.raw_state.map(|raw| DynamicValue { msgpack: Vec::new(), json: raw.json });
    NewState { state, diagnostics: Vec::new() }
}

async fn refresh(queue: Queue, request: Read) -> NewState {
    let done = async { calls::refresh(&queue, state_of(request.state.as_ref())?).await };
    match done.await {
        Err(diagnostics) => NewState { state: request.state, diagnostics },
        done => new_state(done, &OF_CLAIM),
    }
}

async fn plan(queue: Queue, change: Change) -> Planned {
    let planned = || {
        let Some(config) = State::decode(change.config.as_ref())? else { return Ok(None) };
        let prior = State::decode(change.prior_state.as_ref())?;
        queue.planned().admit(prior.as_ref(), &config)?;
        planning::plan(prior.as_ref(), &config).map(Some)
    };
    let (state, diagnostics) =
        planned().map_or_else(|errors| (None, errors), |it| (it, Vec::new()));
    Planned { state: State::encode(state.as_ref(), &OF_CLAIM), diagnostics }
}

async fn apply(queue: Queue, change: Change) -> Applied {
    let done = async {
        let prior = State::decode(change.prior_state.as_ref())?;
        let Some(planned) = State::decode(change.planned_state.as_ref())? else {
            return Ok((None, calls::destroy(&queue, &prior.unwrap_or_default()).await?));
        };
        let config = state_of(change.config.as_ref())?;
        let (state, said) = calls::reserve(&queue, prior.as_ref(), planned, &config).await?;
        Ok((Some(state), said))
    };
    match done.await {
        Ok((state, diagnostics)) => {
            Applied { state: State::encode(state.as_ref(), &OF_CLAIM), diagnostics }
        }
        Err(diagnostics) => Applied { state: change.prior_state, diagnostics },
    }
}

async fn import(queue: Queue, request: Import) -> Imported {
    match calls::import(&queue, request.id).await {
        Ok(state) => {
            let (type_name, state) = (CLAIM.into(), State::encode(Some(&state), &OF_CLAIM));
            Imported {
                resources: vec![ImportedResource { type_name, state }],
                diagnostics: Vec::new(),
            }
        }
        Err(diagnostics) => Imported { resources: Vec::new(), diagnostics },
    }
}

async fn read_data(queue: Queue, Configuration { type_name, config }: Configuration) -> NewState {
    match state_of(config.as_ref()) {
        Ok(config) if type_name == ALLOCATION => {
            new_state(calls::allocation(&queue, config).await, &OF_ALLOCATION)
        }
        Ok(config) => new_state(calls::offer(&queue, config).await, &OF_OFFER),
        Err(diagnostics) => NewState { state: None, diagnostics },
    }
}
