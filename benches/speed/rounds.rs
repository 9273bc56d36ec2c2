//! The rounds and bytes that `toolcell run` sends to a model, with and without a script.
//!
//! The model is scripted: its calls and its scripts are written here, and it makes no mistake.

use serde_json::{Value, json};

use crate::agent::model::{Model, Say, Step, Wire, calls, text};
use crate::scripts::with_python;
use crate::support::{Project, Server};
use crate::table::at_least;

const ROWS: u64 = 200;
const SALES: u64 = 16_500;

struct Shop {
    server: Server,
}

fn customer(id: u64) -> Value {
    let city = ["Oslo", "Rome", "Lima", "Pune"][id as usize % 4];
    json!({"id": id, "name": format!("Customer {id}"), "city": city})
}

fn sales() -> Value {
    let sale = |id| json!({"id": id, "product": "umbrella", "day": "2026-01-01", "cents": id % 97});
    (0..SALES).map(sale).collect()
}

impl Shop {
    fn start() -> Self {
        let server = Server::start(|request| {
            let reply = match request.uri.path() {
                "/orders" => (0..ROWS).map(|id| json!({"id": id, "customer": id + 1000})).collect(),
                "/sales" => sales(),
                path => customer(path.trim_start_matches("/customers/").parse().unwrap()),
            };
            ([("content-type", "application/json")], reply.to_string())
        });
        Self { server }
    }

    fn project(&self) -> Project {
        let get =
            |name: &str, summary: &str| json!({"get": {"operationId": name, "summary": summary}});
        let mut by_id = get("get_customer", "Returns a customer's id, name and city.");
        by_id["parameters"] =
            json!([{"name": "id", "in": "path", "required": true, "schema": {"type": "integer"}}]);
        let paths = json!({
            "/orders": get("list_orders", "Lists the orders, each with its id and customer."),
            "/sales": get("list_sales", "Lists the sales, each with its id, product, day and cents."),
            "/customers/{id}": by_id,
        });
        let url = &self.server.url;
        let policy = format!("service.url = '{url}'\n[[http]]\nurl = '{url}'");
        let project = Project::with(&[]).policy("shop", &policy);
        let description = json!({"openapi": "3.1.0", "info": {"title": "Shop"}, "paths": paths});
        project.write("plugins/shop.openapi.json", description.to_string());
        project
    }
}

/// Prints a row, and returns the bytes. `last_result` must be in what the model got last.
fn count(name: &str, project: &Project, mut steps: Vec<Step>, last_result: &str) -> f64 {
    steps.push(text("Done."));
    let model = Model::start(Wire::Chat, steps);
    model.run(project, &["--max-rounds", "1000", "--no-log"]).exits(0);
    let last = model.results().pop().unwrap();
    assert!(last.contains(last_result), "{name}: {last}");
    let requests = model.server.received();
    let bytes: usize = requests.iter().map(|request| request.body.len()).sum();
    println!("  {name:36} {:4} rounds {bytes:11} bytes", requests.len());
    bytes as f64
}

fn script(code: &str) -> Vec<Step> {
    vec![calls(&[("run_python", &json!({"code": code}).to_string())])]
}

/// Reads on in the last result if that was cut, and else answers.
fn read_on() -> Step {
    Step::Then(Box::new(|results| match results.last().unwrap().rsplit_once("read_result with ") {
        Some((_, arguments)) => {
            calls(&[("toolcell__read_result", arguments.trim_end_matches(']'))])
        }
        None => text("Done."),
    }))
}

pub fn run() {
    let shop = Shop::start();
    let (plain, scripting) = (shop.project(), with_python(shop.project()));
    let look_up = |id: u64| ("get_customer".to_owned(), json!({"id": id + 1000}).to_string());
    let turn = |calls| Step::Say(Say { calls, ..Say::default() });
    let orders = || calls(&[("list_orders", "{}")]);

    println!("\nA look-up for each of {ROWS} rows");
    let last = customer(ROWS + 999).to_string();
    let one_by_one = (0..ROWS).map(|id| turn(vec![look_up(id)]));
    let steps = std::iter::once(orders()).chain(one_by_one).collect();
    let without = count("no script, one call a round", &plain, steps, &last);
    let steps = vec![orders(), turn((0..ROWS).map(look_up).collect())];
    let batched = count("no script, all calls in one round", &plain, steps, &last);
    let code = "from collections import Counter\n\
        customers = gather(tools.get_customer(id=o['customer']) for o in tools.list_orders())\n\
        print(Counter(customer['city'] for customer in customers))";
    let with = count("a script", &scripting, script(code), "'Oslo': 50");
    at_least("times fewer bytes", without / with, 20.0);
    println!("  and than with all calls in one round: {:.2}", batched / with);

    let whole = sales().to_string();
    println!("\nA sum over a result of {} bytes", whole.len());
    let mut steps = vec![calls(&[("list_sales", "{}")])];
    steps.extend(std::iter::repeat_with(read_on).take(100));
    let without = count("no script", &plain, steps, &whole[whole.len() - 20..]);
    let sum: u64 = (0..SALES).map(|id| id % 97).sum();
    let code = "print(sum(sale['cents'] for sale in tools.list_sales()))";
    let with = count("a script", &scripting, script(code), &sum.to_string());
    at_least("times fewer bytes", without / with, 20.0);

    println!("\nA single call");
    let direct = || vec![turn(vec![look_up(0)])];
    let without = count("no script", &plain, direct(), "Customer 1000");
    count("a script on offer, and not used", &scripting, direct(), "Customer 1000");
    let code = "print(tools.get_customer(id=1000))";
    let with = count("a script", &scripting, script(code), "Customer 1000");
    println!("  times more bytes: {:.2}", with / without);
}
