//! Fits against lmerTest's, from `fixtures/make.R`.

use std::collections::HashMap;

use approx::assert_relative_eq;
use mcp_mixed::{Column, Criterion, Factor, Model};

type Row = HashMap<String, String>;

fn rows(text: &str) -> Vec<Row> {
    csv::Reader::from_reader(text.as_bytes()).deserialize().map(Result::unwrap).collect()
}

fn column(data: &[Row], name: &str) -> Column {
    let fields = || data.iter().map(|row| &row[name]);
    fields()
        .map(|field| field.parse())
        .collect::<Result<Vec<f64>, _>>()
        .map_or_else(|_| Factor::from_labels(fields()).into(), Column::from)
}

fn model(data: &[Row], case: &Row, without: &str) -> Model {
    let Column::Numeric(response) = column(data, &case["response"]) else {
        panic!("the response is numeric")
    };
    let fixed = case["fixed"].split(' ').filter(|name| *name != without);
    let model = fixed.fold(Model::new(response).unwrap(), |model, name| {
        model.fixed(name, column(data, name)).unwrap()
    });
    case["random"].split(' ').fold(model, |model, name| {
        model.random(name, column(data, name).to_factor().into_owned()).unwrap()
    })
}

#[test]
fn single_fits_match() {
    let data = rows(include_str!("fixtures/data.csv"));
    for case in rows(include_str!("fixtures/lmertest.csv")) {
        let fit = model(&data, &case, "")
            .fit(if case["reml"] == "TRUE" { Criterion::Reml } else { Criterion::Ml })
            .unwrap();
        let (name, mut expected) = (case["name"].as_str(), case["value"].parse::<f64>().unwrap());
        let mut found = match case["kind"].as_str() {
            "estimate" => fit.coefficient(name).unwrap().estimate,
            "std_error" => fit.coefficient(name).unwrap().std_error,
            "df" => fit.coefficient(name).unwrap().df,
            "p_value" => fit.coefficient(name).unwrap().p_value,
            "variance" if name == "Residual" => fit.residual_variance(),
            "variance" => fit.variance(name).unwrap(),
            "f" => fit.term(name).unwrap().f,
            "f_df" => fit.term(name).unwrap().denominator_df,
            "f_p_value" => fit.term(name).unwrap().p_value,
            "deviance" => fit.deviance(),
            _ => fit.is_singular().into(),
        };
        if case["kind"].ends_with("p_value") {
            (found, expected) = (found.ln(), expected.ln());
        }
        assert!(
            approx::relative_eq!(found, expected, max_relative = 1e-4, epsilon = 1e-7),
            "{found} for {case:?}"
        );
        assert_eq!(fit.aliased().len(), usize::from(case["fixed"].contains("twice")));
    }
}

#[test]
fn batched_fits_match() {
    let data = rows(include_str!("fixtures/data.csv"));
    let units = column(&data, "unit").to_factor().groups();
    let gene: Vec<f64> = units.iter().map(|rows| data[rows[0]]["gene"].parse().unwrap()).collect();
    let cases: Vec<Row> = rows(include_str!("fixtures/lmertest.csv"))
        .into_iter()
        .filter(|case| case["name"] == "gene" && case["reml"] == "TRUE")
        .collect();
    assert_eq!(cases.len(), 9 * 4);
    for case in cases {
        let test =
            model(&data, &case, "gene").batch("unit").unwrap().test(&gene).unwrap().unwrap().test;
        let expected: f64 = case["value"].parse().unwrap();
        match case["kind"].as_str() {
            "estimate" => assert_relative_eq!(test.estimate, expected, max_relative = 1e-5),
            "std_error" => assert_relative_eq!(test.std_error, expected, max_relative = 1e-5),
            "df" => assert_relative_eq!(test.df, expected, max_relative = 1e-4),
            _ => assert_relative_eq!(test.p_value.ln(), expected.ln(), max_relative = 1e-4),
        }
    }
}
