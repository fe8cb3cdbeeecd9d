//! The scripted model is a real HTTP server on loopback that speaks all three dialects.
//!
//! It is as strict about history as the hosted services. A test fails if the model had to reject a request,
//! or got one that the script had no step for.
//!
//! ```ignore
//! let gate = Gate::new();
//! let model = Model::script([runs("make"), says("Nearly").waits(&gate).says(" done.")])
//!     .route("write the docs", [says("Written.")]);
//! assert!(model.request(1).last_result().contains("make: ***"));
//! gate.open();
//! ```

mod request;
mod server;
mod step;
mod wire;

use std::collections::{HashMap, VecDeque};
use std::net::{SocketAddr, TcpListener, TcpStream};
use std::sync::{Arc, Condvar, Mutex, MutexGuard, PoisonError};

pub use request::*;
pub use step::*;
pub use wire::Api;

use super::scratch::{DEADLINE, Endpoint};

/// What the model is called, unless [`Model::lists`] says otherwise.
pub const NAME: &str = "mock";

/// This is a running model server, which answers from a script and keeps every request for the test to check.
pub struct Model {
    address: SocketAddr,
    api: Api,
    shared: Arc<Shared<State>>,
}

#[derive(Default)]
struct State {
    script: VecDeque<Step>,
    routes: Vec<Route>,
    otherwise: Option<Step>,
    /// By path, for all that is not a request to the model.
    pages: HashMap<String, Step>,
    size_limit: Option<usize>,
    requests: Vec<Request>,
    visits: Vec<Request>,
    rejections: Vec<String>,
    connections: usize,
    disconnects: usize,
    stopped: bool,
}

/// A route is a separate script for the requests that match a condition.
struct Route {
    takes: Box<dyn Fn(&Request) -> bool + Send>,
    steps: VecDeque<Step>,
}

impl Model {
    /// Answers each request with the next step.
    pub fn script(steps: impl IntoIterator<Item = Step>) -> Self {
        let listener = TcpListener::bind("127.0.0.1:0").unwrap();
        let model = Self { address: listener.local_addr().unwrap(), api: Api::Chat, shared: Arc::default() };
        model.then(steps);
        server::start(listener, model.shared.clone());
        model.lists([NAME])
    }

    /// Answers every request with the same step. See [`answers`] for one that depends on the request.
    pub fn always(step: Step) -> Self {
        Self::script([]).otherwise(step)
    }

    /// The dialect that steerline is told to speak. The server answers in whichever it is asked.
    pub fn api(mut self, api: Api) -> Self {
        self.api = api;
        self
    }

    /// A script of its own for the conversation whose first prompt contains `text`, such as a task's.
    pub fn route(self, text: &str, steps: impl IntoIterator<Item = Step>) -> Self {
        let text = text.to_owned();
        self.when(move |request| request.first_prompt().contains(&text), steps)
    }

    /// A script of its own for the requests that it `takes`, while it has steps left.
    pub fn when(
        self,
        takes: impl Fn(&Request) -> bool + Send + 'static,
        steps: impl IntoIterator<Item = Step>,
    ) -> Self {
        self.shared.lock().routes.push(Route { takes: Box::new(takes), steps: steps.into_iter().collect() });
        self
    }

    /// The answer to every request that no script has a step for.
    pub fn otherwise(self, step: Step) -> Self {
        self.shared.lock().otherwise = Some(step);
        self
    }

    /// A request with a longer body gets an overflow error, and takes no step. A token is four bytes.
    pub fn size_limit(self, bytes: usize) -> Self {
        self.shared.lock().size_limit = Some(bytes);
        self
    }

    /// The models that the server says it has.
    pub fn lists<'a>(self, names: impl IntoIterator<Item = &'a str>) -> Self {
        let data: Vec<_> = names.into_iter().map(|name| serde_json::json!({ "id": name })).collect();
        self.serves("/v1/models", raw(200, serde_json::json!({ "data": data }).to_string()))
    }

    /// The context window that the server says it has.
    pub fn window(self, tokens: u64) -> Self {
        let listing = serde_json::json!({ "data": [{ "id": NAME, "meta": { "n_ctx": tokens } }] });
        self.serves("/v1/models", raw(200, listing.to_string()))
    }

    /// The answer at a path that is not the model's. Any other gets a 404.
    pub fn serves(self, path: &str, step: Step) -> Self {
        self.shared.lock().pages.insert(path.to_owned(), step);
        self
    }

    /// Adds to the script.
    pub fn then(&self, steps: impl IntoIterator<Item = Step>) {
        self.shared.lock().script.extend(steps);
    }

    /// The base URL, with `/v1`.
    pub fn url(&self) -> String {
        format!("{}/v1", self.origin())
    }

    pub fn origin(&self) -> String {
        format!("http://{}", self.address)
    }

    /// A config table for this server. More keys may be appended to it.
    pub fn provider(&self, name: &str) -> String {
        format!("[providers.{name}]\napi = \"{}\"\nbase_url = \"{}\"\n", self.api.name(), self.url())
    }

    /// The requests to the model so far.
    pub fn requests(&self) -> Vec<Request> {
        self.shared.lock().requests.clone()
    }

    /// Waits for a request. The first is number 0.
    #[track_caller]
    pub fn request(&self, number: usize) -> Request {
        self.shared.wait(&format!("request {number}"), |state| state.requests.get(number).cloned())
    }

    /// Waits for the first request that contains `text`.
    #[track_caller]
    pub fn request_with(&self, text: &str) -> Request {
        let find = |state: &State| state.requests.iter().find(|request| request.contains(text)).cloned();
        self.shared.wait(&format!("a request with {text:?}"), find)
    }

    #[track_caller]
    pub fn last_request(&self) -> Request {
        self.shared.lock().requests.last().cloned().expect("the model got no request")
    }

    /// The requests so far for anything but the model, such as its listing.
    pub fn visits(&self) -> Vec<Request> {
        self.shared.lock().visits.clone()
    }

    pub fn connections(&self) -> usize {
        self.shared.lock().connections
    }

    /// How many replies steerline has hung up on.
    pub fn disconnects(&self) -> usize {
        self.shared.lock().disconnects
    }

    #[track_caller]
    pub fn wait_for_disconnects(&self, count: usize) {
        self.shared.wait(&format!("{count} disconnects"), |state| (state.disconnects >= count).then_some(()));
    }
}

impl Endpoint for Model {
    fn flags(&self) -> Vec<String> {
        ["--base-url", &self.url(), "--api", self.api.name(), "--model", NAME].map(str::to_owned).into()
    }
}

impl Drop for Model {
    fn drop(&mut self) {
        let rejections = self.shared.change(|state| {
            state.stopped = true;
            state.rejections.join("\n")
        });
        // Wakes the thread that accepts, so that it ends.
        let _ = TcpStream::connect(self.address);
        match rejections.as_str() {
            "" => {}
            _ if std::thread::panicking() => println!("The model rejected a request:\n{rejections}"),
            _ => panic!("The model rejected a request:\n{rejections}"),
        }
    }
}

impl State {
    /// Records a request to the model, and picks its answer.
    fn take(&mut self, request: &Request, api: Api, validated: Result<(), String>) -> Step {
        self.requests.push(request.clone());
        if let Err(reason) = validated {
            return self.reject(&reason, request);
        }
        if let Some(limit) = self.size_limit.filter(|limit| request.bytes > *limit) {
            return fails(400, &api.wire().overflow(request.bytes.div_ceil(4), limit / 4));
        }
        let routed =
            self.routes.iter_mut().filter(|route| (route.takes)(request)).find_map(|route| route.steps.pop_front());
        let step = routed.or_else(|| self.script.pop_front()).or_else(|| self.otherwise.clone());
        step.unwrap_or_else(|| self.reject("the script has no step left", request))
    }

    fn reject(&mut self, reason: &str, request: &Request) -> Step {
        self.rejections.push(format!("request {}: {reason}: {request:#?}", self.requests.len() - 1));
        fails(400, reason)
    }
}

/// This is a value that several threads change and wait on.
#[derive(Default)]
struct Shared<T> {
    value: Mutex<T>,
    changed: Condvar,
}

impl<T> Shared<T> {
    fn lock(&self) -> MutexGuard<'_, T> {
        self.value.lock().unwrap_or_else(PoisonError::into_inner)
    }

    fn change<R>(&self, change: impl FnOnce(&mut T) -> R) -> R {
        let result = change(&mut self.lock());
        self.changed.notify_all();
        result
    }

    #[track_caller]
    fn wait<R>(&self, what: &str, find: impl Fn(&T) -> Option<R>) -> R {
        let waited = self.changed.wait_timeout_while(self.lock(), DEADLINE, |value| find(value).is_none());
        let found = find(&waited.unwrap_or_else(PoisonError::into_inner).0);
        let Some(found) = found else { panic!("the model waited in vain for {what}") };
        found
    }
}
