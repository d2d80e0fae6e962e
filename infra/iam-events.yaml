AWSTemplateFormatVersion: "2010-09-09"
Description: >-
  Forwards CloudTrail's events to an installation of settle in another region or account, so that it notices drift at
  once. IAM's events arise in us-east-1 (us-gov-west-1 in GovCloud, cn-north-1 in China), and the others in their own region.

Parameters:
  EventBusArn:
    Type: String
    AllowedPattern: "arn:[^:]+:events:[^:]+:[0-9]{12}:event-bus/.+"
    ConstraintDescription: must be the ARN of an event bus
    Description: The output of the same name of the settle stack.

  Sources:
    Type: CommaDelimitedList
    Default: aws.iam
    Description: >-
      The services whose events are forwarded. For a region that has deployments, add those of aws.ec2, aws.lambda,
      aws.s3, aws.sqs, aws.sns, aws.kms, aws.ecs and aws.autoscaling that they use.

Resources:
  Rule:
    Type: AWS::Events::Rule
    Properties:
      EventPattern:
        source: !Ref Sources
        detail-type: [AWS API Call via CloudTrail]
        detail:
          errorCode: [{exists: false}]
      Targets:
        - Id: settle
          Arn: !Ref EventBusArn
          RoleArn: !GetAtt Role.Arn

  Role:
    Type: AWS::IAM::Role
    Properties:
      Path: !Sub /settle-system/${AWS::StackName}/${AWS::Region}/
      AssumeRolePolicyDocument:
        Version: "2012-10-17"
        Statement:
          - Effect: Allow
            Principal: {Service: events.amazonaws.com}
            Action: sts:AssumeRole
            Condition: {StringEquals: {"aws:SourceAccount": !Ref "AWS::AccountId"}}
      Policies:
        - PolicyName: forward
          PolicyDocument:
            Version: "2012-10-17"
            Statement:
              - Effect: Allow
                Action: events:PutEvents
                Resource: !Ref EventBusArn
